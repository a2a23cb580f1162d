# Generates C from proto/*.proto. Sets `protocol_sources`, and defines the target `protocol`, which only generates.

find_program(PROTOC_C protoc-c REQUIRED NO_CMAKE_FIND_ROOT_PATH)

set(generated "${PROJECT_BINARY_DIR}/generated")
file(MAKE_DIRECTORY "${generated}")
target_include_directories(hostprof_settings SYSTEM INTERFACE "${generated}")

file(GLOB protos CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" proto/*.proto)
list(TRANSFORM protos REPLACE "(.*)\\.proto" "${generated}/\\1.pb-c.c" OUTPUT_VARIABLE protocol_sources)
list(TRANSFORM protos REPLACE "(.*)\\.proto" "${generated}/\\1.pb-c.h" OUTPUT_VARIABLE protocol_headers)
add_custom_command(OUTPUT ${protocol_sources} ${protocol_headers}
                   COMMAND "${PROTOC_C}" "--c_out=${generated}" ${protos}
                   DEPENDS ${protos} WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" VERBATIM)
add_custom_target(protocol DEPENDS ${protocol_sources})
add_dependencies(hostprof_settings protocol)
