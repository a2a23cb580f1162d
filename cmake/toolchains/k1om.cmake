# Xeon Phi cards (Knights Corner), with the compiler of Intel's MPSS SDK. They have no SSE, so the x86-64 agent cannot
# run there. Source the SDK's environment-setup-k1om-mpss-linux first, which puts the compiler on PATH.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR k1om)
set(CMAKE_C_COMPILER k1om-mpss-linux-gcc)
if(DEFINED ENV{OECORE_TARGET_SYSROOT})
  set(CMAKE_SYSROOT "$ENV{OECORE_TARGET_SYSROOT}")
endif()
