# The engine as native programs under AddressSanitizer and UBSan: the C++ tests, a player of case
# files, and libFuzzer. scripts/sanitize.mjs drives them.
plateau_add_kernels(plateau-kernels)

# Arithmetic on a null pointer, with no access, is how optional inputs are stepped through.
set(sanitizers -fsanitize=address,undefined -fno-sanitize=pointer-overflow,vptr -fno-sanitize-recover=all)

add_library(plateau-case-file OBJECT tests/native/case_file.cpp)
add_executable(plateau-tests)
add_executable(plateau-replay tests/native/replay.cpp)
add_executable(plateau-fuzz tests/native/fuzz.cpp)
target_link_libraries(plateau-tests PRIVATE plateau-test-cases)
target_link_libraries(plateau-replay PRIVATE plateau-case-file)
target_link_libraries(plateau-fuzz PRIVATE plateau-case-file)

foreach(target plateau-engine plateau-kernels plateau-test-cases plateau-case-file)
  target_compile_options(${target} PRIVATE ${sanitizers} -O1 -gline-tables-only)
endforeach()
foreach(program plateau-tests plateau-replay plateau-fuzz)
  target_compile_options(${program} PRIVATE -O1)
  target_link_libraries(${program} PRIVATE plateau-engine plateau-kernels)
  target_link_options(${program} PRIVATE ${sanitizers})
endforeach()

# Coverage of the kernels' loops would cost much and guide little.
target_compile_options(plateau-engine PRIVATE -fsanitize-coverage=inline-8bit-counters,pc-table)
target_link_options(plateau-fuzz PRIVATE -fsanitize=fuzzer)
