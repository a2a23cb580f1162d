# A script that writes the table of host/transport/embedded_agents.h to OUTPUT. ARCHITECTURES and FILES are lists
# that correspond.

set(source "#include \"host/transport/embedded_agents.h\"\n")
set(rows "")
foreach(architecture file IN ZIP_LISTS ARCHITECTURES FILES)
  string(MAKE_C_IDENTIFIER "agent_${architecture}" name)
  file(SHA256 "${file}" hash)
  string(APPEND source "__asm__(\".pushsection .rodata\\n${name}_start: .incbin \\\"${file}\\\"\\n"
                       "${name}_end:\\n.popsection\");\nextern const uint8_t ${name}_start[], ${name}_end[];\n")
  string(APPEND rows "    {\"${architecture}\", \"${hash}\", ${name}_start, ${name}_end},\n")
endforeach()
list(LENGTH FILES count)
file(WRITE "${OUTPUT}" "${source}const struct embedded_agent embedded_agents[] = {\n${rows}};\n"
                       "const size_t embedded_agent_count = ${count};\n")
