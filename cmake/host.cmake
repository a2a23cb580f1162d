# The code that runs on the host: the library hostprof_host, and the hostprof command.

find_package(PkgConfig REQUIRED)
pkg_check_modules(HOST_DEPS REQUIRED IMPORTED_TARGET
                  glib-2.0 gio-2.0 libssh libdw libelf jansson smartcols zlib liblzma libzstd libprotobuf-c)

file(GLOB_RECURSE host_sources CONFIGURE_DEPENDS host/*.c)
list(FILTER host_sources EXCLUDE REGEX "/host/cli/main\\.c$")
add_library(hostprof_host STATIC ${host_sources})
# deploy.c embeds the script with .incbin, which compilers do not report as a dependency.
set_source_files_properties(host/transport/deploy.c PROPERTIES
                            OBJECT_DEPENDS ${PROJECT_SOURCE_DIR}/host/transport/deploy.sh)
target_link_libraries(hostprof_host PUBLIC hostprof_common hostprof_embedded PkgConfig::HOST_DEPS iberty)

add_executable(hostprof host/cli/main.c)
target_link_libraries(hostprof PRIVATE hostprof_host)
set_target_properties(hostprof_host hostprof PROPERTIES C_STANDARD 11)
install(TARGETS hostprof)
