# The wasm binaries. For each kernel set there are three programs, linked from the same objects:
#   release/<set>.{wasm,mjs}  what the package ships
#   dev/<set>.{wasm,mjs}      the same without wasm-opt and with function names, for a quick link
#   tests/<set>.cjs           the C++ tests, for Node
file(GLOB_RECURSE binding_sources CONFIGURE_DEPENDS bindings/*.cpp)
add_library(plateau-bindings OBJECT ${binding_sources})
target_compile_options(plateau-bindings PRIVATE -Os)

# Eigen vectorises through Emscripten's SSE headers.
plateau_add_kernels(plateau-kernels-simd -msse4.2)
plateau_add_kernels(plateau-kernels-relaxed -msse4.2 -mrelaxed-simd)

# Only the pool uses atomics. They are valid on unshared memory too, so one binary serves any number
# of threads.
set_source_files_properties(src/kernels/threads/thread_pool.cpp PROPERTIES COMPILE_OPTIONS -matomics)

# The heap is src/memory's. The stack lies below the data, so an overflow traps and corrupts nothing.
set(common_link_options
    -fwasm-exceptions -msimd128 -sMALLOC=none -sSTACK_SIZE=128KB -Wl,--stack-first -sASSERTIONS=0
    -Wno-version-check)

set(js_library ${PROJECT_SOURCE_DIR}/bindings/direct-calls.js)
set(binary_link_options
    ${common_link_options} --no-entry -lembind --js-library=${js_library}
    # JavaScript makes the memory, at any size in this range, with initial = maximum: it never grows.
    -sIMPORTED_MEMORY -sALLOW_MEMORY_GROWTH -sINITIAL_MEMORY=1MB -sMAXIMUM_MEMORY=4GB
    # Glue that asks nothing of its host, so that it suits every bundler, worklet and content policy.
    -sMODULARIZE -sEXPORT_ES6 -sENVIRONMENT=web -sFILESYSTEM=0 -sDYNAMIC_EXECUTION=0 -sTEXTDECODER=0
    -sINCOMING_MODULE_JS_API=wasmMemory,instantiateWasm -sWASM_ASYNC_COMPILATION=1)

function(plateau_add_program folder kernels suffix objects)
  set(target ${folder}-${kernels})
  add_executable(${target})
  target_link_libraries(${target} PRIVATE plateau-engine plateau-kernels-${kernels} ${objects})
  target_link_options(${target} PRIVATE ${ARGN})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${kernels} SUFFIX ${suffix} LINK_DEPENDS ${js_library}
                        RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/${folder})
endfunction()

foreach(kernels simd relaxed)
  plateau_add_program(release ${kernels} .mjs plateau-bindings ${binary_link_options} -O2 -sEMBIND_AOT)
  plateau_add_program(dev ${kernels} .mjs plateau-bindings ${binary_link_options} -O1 --profiling-funcs)
  plateau_add_program(tests ${kernels} .cjs plateau-test-cases ${common_link_options} -O1
                      --profiling-funcs -sENVIRONMENT=node -sINITIAL_MEMORY=256MB -sEXIT_RUNTIME)
endforeach()
