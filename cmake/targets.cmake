# How a folder becomes a library or a program.

add_library(minion_options INTERFACE)
target_compile_options(minion_options INTERFACE
  -Wall -Wextra -Wpedantic -Werror -Wshadow -Wnon-virtual-dtor -Woverloaded-virtual
  # Designated initialisers leave fields at their defaults on purpose.
  -Wno-missing-field-initializers
  # g++ 12 reports overlaps and overreads that do not exist inside an optimised std::string.
  $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict -Wno-stringop-overread -Wno-maybe-uninitialized>
  -ffunction-sections -fdata-sections -fstack-protector-strong)
if(CMAKE_UNITY_BUILD)
  # g++ takes each source file of a batch for a header, in which a file-local type would be a fault.
  target_compile_options(minion_options INTERFACE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endif()
target_link_options(minion_options INTERFACE -Wl,--gc-sections)
target_link_libraries(minion_options INTERFACE Threads::Threads)
if(MINION_SANITIZERS)
  target_compile_options(minion_options INTERFACE
    -fsanitize=${MINION_SANITIZERS} -fno-sanitize-recover=all -fno-omit-frame-pointer
    # Clang 14 cannot assemble this check for a coroutine.
    $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)
  target_link_options(minion_options INTERFACE -fsanitize=${MINION_SANITIZERS})
endif()

# Applies to the current folder and those beneath it. It is for code that is resident on every agent
# and spends its time waiting.
function(optimise_for_size)
  add_compile_options($<$<CONFIG:Release>:-Os>)
endfunction()

# minion_library(NAME [USES minion::...] [PRIVATE ext::...] [EXCLUDE folder/...])
#
# Makes minion::NAME from every .cpp file under the current folder. Headers are included by their
# path from the top of the tree, but the top is on no include path: a library sees only links to
# its own folder and to those that it USES, so a wrong dependency does not compile.
function(minion_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;PRIVATE;EXCLUDE")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
  list(REMOVE_ITEM sources main.cpp)
  foreach(excluded IN LISTS arg_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX "^${excluded}")
  endforeach()

  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  set(include_root ${PROJECT_BINARY_DIR}/include/${name})
  cmake_path(GET folder PARENT_PATH parent)
  file(MAKE_DIRECTORY ${include_root}/${parent})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${include_root}/${folder} SYMBOLIC)

  add_library(minion_${name} STATIC ${sources})
  add_library(minion::${name} ALIAS minion_${name})
  target_include_directories(minion_${name} PUBLIC ${include_root})
  target_link_libraries(minion_${name} PUBLIC minion_options ${arg_USES} PRIVATE ${arg_PRIVATE})
endfunction()

# minion_program(NAME LIBRARY): the current folder's main.cpp, linked with LIBRARY.
function(minion_program name library)
  add_executable(${name} main.cpp)
  target_link_libraries(${name} PRIVATE ${library})
  if(MINION_STATIC)
    # The linker warns that glibc's name look-ups load modules at run time. prepare_process()
    # confines them to the modules that are built in.
    target_link_options(${name} PRIVATE -static)
  endif()
endfunction()
