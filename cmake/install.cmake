# What `cmake --install` puts where. The tarball and the .deb packages are made of the same rules.

set(packaging ${PROJECT_SOURCE_DIR}/packaging)

# The copyright file is written with the programs, so it names the libraries that they really have.
get_cmake_property(cached CACHE_VARIABLES)
list(FILTER cached INCLUDE REGEX "^MINION_LIB_")
foreach(variable IN LISTS cached)
  list(APPEND libraries ${${variable}})
endforeach()
foreach(archive libc.a libstdc++.a)
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=${archive}
                  OUTPUT_VARIABLE path OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(IS_ABSOLUTE "${path}")
    list(APPEND libraries ${path})
  endif()
endforeach()
find_file(MINION_FMT_HEADER fmt/core.h REQUIRED)
find_file(MINION_EXPECTED_HEADER tl/expected.hpp REQUIRED)
find_file(MINION_RAPIDJSON_HEADER rapidjson/encodedstream.h REQUIRED)
find_file(MINION_PROTOZERO_HEADER protozero/pbf_reader.hpp REQUIRED)
list(APPEND libraries ${MINION_FMT_HEADER} ${MINION_EXPECTED_HEADER} ${MINION_RAPIDJSON_HEADER}
  ${MINION_PROTOZERO_HEADER})

set(copyright ${PROJECT_BINARY_DIR}/copyright)
add_custom_command(OUTPUT ${copyright} ${copyright}.debian
  COMMAND ${packaging}/notices ${copyright} ${libraries}
  DEPENDS ${packaging}/notices ${libraries} VERBATIM)
add_custom_target(notices DEPENDS ${copyright})
add_dependencies(minion notices)
add_dependencies(minion-scheduler notices)

# install_program(PROGRAM UNIT_FOLDER ZSH_FOLDER OPTION...): the options go to each install().
function(install_program program unit_folder zsh_folder)
  install(TARGETS ${program} DESTINATION bin ${ARGN})
  install(FILES ${packaging}/${program}.service DESTINATION ${unit_folder} ${ARGN})

  # The man page and the completions are made from the very program that is being installed.
  set(made ${PROJECT_BINARY_DIR}/manual-of-${program})
  install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND \"${packaging}/manual\" files
                \"$<TARGET_FILE:${program}>\" \"${made}\" --zsh-folder=${zsh_folder})" ${ARGN})
  install(DIRECTORY ${made}/ DESTINATION share ${ARGN})
  install(CODE "file(REMOVE_RECURSE \"${made}\")" ${ARGN})

  if(program STREQUAL "minion")
    install(FILES ${packaging}/minion-gateway.service DESTINATION ${unit_folder} ${ARGN})
    install(FILES README.md CHANGELOG.md CONTRIBUTING.md DESTINATION share/doc/minion ${ARGN})
    install(DIRECTORY docs DESTINATION share/doc/minion ${ARGN})
    install(FILES ${packaging}/config/node.yaml ${packaging}/config/minion.default
            DESTINATION share/minion/config ${ARGN})
  else()
    install(FILES ${packaging}/minion-control-plane.service ${packaging}/minion-renew.service
                  ${packaging}/minion-renew.timer DESTINATION ${unit_folder} ${ARGN})
    install(FILES ${packaging}/config/scheduler.yaml DESTINATION share/minion/config ${ARGN})
    install(FILES ${packaging}/rbac.yaml ${packaging}/rbac-certificates.yaml ${packaging}/alerts.yaml
            DESTINATION share/minion ${ARGN})
    install(DIRECTORY ${packaging}/kubernetes DESTINATION share/minion ${ARGN})
    install(FILES ${packaging}/minion-scheduler.sysusers DESTINATION lib/sysusers.d
            RENAME minion-scheduler.conf ${ARGN})
  endif()
endfunction()

# Nothing here leaves the prefix, so no setting in /etc is ever overwritten.
install_program(minion lib/systemd/system site-functions COMPONENT node)
install_program(minion-scheduler lib/systemd/system site-functions COMPONENT scheduler)
install(FILES ${copyright} LICENSE DESTINATION share/doc/minion COMPONENT node)
