# The tarball and the two .deb packages, which packaging/package makes.

set(maintainer
    "Minion maintainers <maintainers@users.noreply.minion.example>")
set(debian ${PROJECT_BINARY_DIR}/debian)
string(TIMESTAMP date "%a, %d %b %Y %H:%M:%S +0000" UTC)

# debian_package(PACKAGE SETTINGS...): the component PACKAGE, which only its .deb has. SETTINGS are
# the paths in /etc that the caller installs, and that an upgrade must leave as they were edited.
function(debian_package package)
  set(only COMPONENT ${package} EXCLUDE_FROM_ALL)
  set(folder ${debian}/${package})
  install_program(${package} /lib/systemd/system vendor-completions ${only})
  install(FILES ${copyright}.debian DESTINATION share/doc/${package} RENAME copyright ${only})

  configure_file(${packaging}/debian/changelog.in ${folder}/changelog @ONLY)
  execute_process(COMMAND gzip -9 --no-name --force ${folder}/changelog COMMAND_ERROR_IS_FATAL ANY)
  install(FILES ${folder}/changelog.gz DESTINATION share/doc/${package} ${only})
  configure_file(${packaging}/debian/lintian-overrides.in ${folder}/${package} @ONLY)
  install(FILES ${folder}/${package} DESTINATION share/lintian/overrides ${only})

  list(JOIN ARGN "\n" settings)
  file(WRITE ${folder}/conffiles "${settings}\n")
  set(control ${folder}/conffiles)
  set(units ${package}.service)
  if(package STREQUAL "minion")
    string(APPEND units " minion-gateway.service")
  else()
    string(APPEND units " minion-control-plane.service minion-renew.timer")
  endif()
  foreach(script postinst prerm postrm)
    configure_file(${packaging}/debian/${script} ${folder}/${script} @ONLY)
    list(APPEND control ${folder}/${script})
  endforeach()

  string(TOUPPER ${package} key)
  set(CPACK_DEBIAN_${key}_PACKAGE_NAME ${package} PARENT_SCOPE)
  set(CPACK_DEBIAN_${key}_PACKAGE_CONTROL_EXTRA ${control} PARENT_SCOPE)
endfunction()

debian_package(minion /etc/default/minion /etc/minion/node.yaml)
set(only COMPONENT minion EXCLUDE_FROM_ALL)
install(FILES ${packaging}/config/minion.default DESTINATION /etc/default RENAME minion ${only})
install(FILES ${packaging}/config/node.yaml DESTINATION /etc/minion ${only})
install(DIRECTORY DESTINATION /etc/minion/pods ${only})
# Not Recommends: apt would then start a Docker on the scheduler's host.
set(CPACK_DEBIAN_MINION_PACKAGE_SUGGESTS "docker.io | docker-ce, nftables")
set(CPACK_DEBIAN_MINION_DESCRIPTION "Kubernetes node for Apache Mesos, in one static program
Minion runs pods on Docker and makes Service addresses work. Mesos agents
fetch it from minion-scheduler, and need no package. With this one a host
can be a node without Mesos, once its systemd unit is enabled.")

debian_package(minion-scheduler /etc/minion/scheduler.yaml)
install(FILES ${packaging}/config/scheduler.yaml DESTINATION /etc/minion
        COMPONENT minion-scheduler EXCLUDE_FROM_ALL)
set(CPACK_DEBIAN_MINION-SCHEDULER_PACKAGE_DEPENDS
    "minion (= ${PROJECT_VERSION}), systemd | systemd-standalone-sysusers | systemd-sysusers")
set(CPACK_DEBIAN_MINION-SCHEDULER_DESCRIPTION "Mesos framework that places Kubernetes pods
The scheduler registers a Node for each Mesos agent, runs each pod as one
task, and serves the minion program to the agents. It takes the place of
kube-scheduler, once its systemd unit is enabled.")

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_CONTACT ${maintainer})
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "")
set(CPACK_PACKAGE_FILE_NAME minion-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_COMPONENTS_ALL minion minion-scheduler)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SOURCE minion)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
