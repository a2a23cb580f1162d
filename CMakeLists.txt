cmake_minimum_required(VERSION 3.20)
project(hostprof VERSION 0.1.0 LANGUAGES C ASM)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Werror -Wshadow -Wstrict-prototypes -Wmissing-prototypes)
add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64 HOSTPROF_VERSION="${PROJECT_VERSION}")
include_directories(${PROJECT_SOURCE_DIR})
include_directories(SYSTEM ${PROJECT_BINARY_DIR}/generated)

find_package(PkgConfig REQUIRED)
find_program(PROTOC_C protoc-c REQUIRED)
pkg_check_modules(HOST_DEPS REQUIRED IMPORTED_TARGET glib-2.0 gio-2.0 libssh libdw libelf jansson smartcols zlib liblzma libzstd libprotobuf-c)

file(GLOB protos CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} proto/*.proto)
list(TRANSFORM protos REPLACE "(.*)\\.proto" "${PROJECT_BINARY_DIR}/generated/\\1.pb-c.c" OUTPUT_VARIABLE proto_sources)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/generated)
add_custom_command(OUTPUT ${proto_sources} DEPENDS ${protos} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  COMMAND ${PROTOC_C} --c_out=${PROJECT_BINARY_DIR}/generated ${protos})

file(GLOB common_sources CONFIGURE_DEPENDS common/*.c)
add_library(hostprof_common STATIC ${common_sources} ${proto_sources})
set_target_properties(hostprof_common PROPERTIES C_STANDARD 99)

file(GLOB_RECURSE agent_sources CONFIGURE_DEPENDS agent/*.c)
list(FILTER agent_sources EXCLUDE REGEX "/main\\.c$")
add_library(hostprof_agent STATIC ${agent_sources})
set_target_properties(hostprof_agent PROPERTIES C_STANDARD 99)
target_link_libraries(hostprof_agent PUBLIC hostprof_common pfm zstd protobuf-c)

add_executable(hostprof-agent agent/main.c)
target_link_libraries(hostprof-agent PRIVATE hostprof_agent -static -s -Wl,--gc-sections)

set(table ${PROJECT_BINARY_DIR}/generated/embedded_agents.c)
add_custom_command(OUTPUT ${table} DEPENDS hostprof-agent cmake/embed_agents.cmake
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${table} -DAGENTS=${CMAKE_SYSTEM_PROCESSOR}=$<TARGET_FILE:hostprof-agent>
          -P ${PROJECT_SOURCE_DIR}/cmake/embed_agents.cmake)
add_library(hostprof_embedded STATIC ${table})

file(GLOB_RECURSE host_sources CONFIGURE_DEPENDS host/*.c)
list(FILTER host_sources EXCLUDE REGEX "/main\\.c$")
add_library(hostprof_host STATIC ${host_sources})
set_target_properties(hostprof_host PROPERTIES C_STANDARD 11)
target_link_libraries(hostprof_host PUBLIC hostprof_common hostprof_embedded PkgConfig::HOST_DEPS iberty m)

add_executable(hostprof host/cli/main.c)
target_link_libraries(hostprof PRIVATE hostprof_host)

enable_testing()
add_subdirectory(tests)
