# Writes the table of host/transport/embedded_agents.h to OUTPUT. AGENTS is a list of ARCHITECTURE=FILE.
set(source "#include \"host/transport/embedded_agents.h\"\n")
set(rows "")
foreach(agent IN LISTS AGENTS)
  string(REGEX MATCH "^([^=]+)=(.*)$" _ "${agent}")
  set(name "agent_${CMAKE_MATCH_1}")
  file(SHA256 "${CMAKE_MATCH_2}" hash)
  string(APPEND source "__asm__(\".pushsection .rodata\\n${name}_start: .incbin \\\"${CMAKE_MATCH_2}\\\"\\n"
                       "${name}_end:\\n.popsection\");\nextern const uint8_t ${name}_start[], ${name}_end[];\n")
  string(APPEND rows "    {\"${CMAKE_MATCH_1}\", \"${hash}\", ${name}_start, ${name}_end},\n")
endforeach()
list(LENGTH AGENTS count)
file(WRITE "${OUTPUT}" "${source}const struct embedded_agent embedded_agents[] = {\n${rows}};\n"
                       "const size_t embedded_agent_count = ${count};\n")
