# Outside libraries, as targets named ext::NAME. All are static archives, whatever the preset, so
# that every build runs the same code.

set(MINION_DEPS_DIR ${PROJECT_SOURCE_DIR}/build/deps
    CACHE PATH "Where packaging/build put the static libcurl")
find_package(Threads REQUIRED)

# static_dependency(NAME ARCHIVE...): the archives come in link order.
function(static_dependency name)
  add_library(ext::${name} INTERFACE IMPORTED)
  foreach(archive IN LISTS ARGN)
    find_library(MINION_LIB_${archive} lib${archive}.a HINTS ${MINION_DEPS_DIR}/lib)
    if(NOT MINION_LIB_${archive})
      message(FATAL_ERROR "lib${archive}.a is missing; packaging/build installs what is needed")
    endif()
    target_link_libraries(ext::${name} INTERFACE ${MINION_LIB_${archive}})
  endforeach()
endfunction()

if(NOT EXISTS ${MINION_DEPS_DIR}/lib/libcurl.a)
  message(FATAL_ERROR "There is no static libcurl in ${MINION_DEPS_DIR}; packaging/build makes it")
endif()

static_dependency(archive archive nettle acl lzma zstd lz4 bz2 z)
static_dependency(boost_json boost_json boost_container)
static_dependency(boost_program_options boost_program_options)
static_dependency(cgroup cgroup)
static_dependency(curl curl ssl crypto z)
static_dependency(nghttp2 nghttp2)
static_dependency(nl nl-nf-3 nl-route-3 nl-3)
static_dependency(openssl ssl crypto)
static_dependency(yaml yaml)
static_dependency(zlib z)
static_dependency(zookeeper zookeeper_st)
target_include_directories(ext::curl INTERFACE ${MINION_DEPS_DIR}/include)
find_path(MINION_NL_INCLUDE netlink/netlink.h PATH_SUFFIXES libnl3 REQUIRED)
target_include_directories(ext::nl INTERFACE ${MINION_NL_INCLUDE})
