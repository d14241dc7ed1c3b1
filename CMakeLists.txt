# `npm run build` drives this file through emcmake. It also configures with a native clang, for
# sanitizers and fuzzing: see docs/building.md.
cmake_minimum_required(VERSION 3.25)
project(plateau LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

set(PLATEAU_EIGEN_DIR "" CACHE PATH "The folder that holds Eigen/Core")
set(PLATEAU_DOCTEST_DIR "" CACHE PATH "The folder that holds doctest/doctest.h")

include_directories(src)
# The compiler may not fuse a multiply and an add by itself: the 'simd' kernels promise the same bits
# on every machine.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -fno-threadsafe-statics
                    -fno-math-errno -ffp-contract=off)
if(EMSCRIPTEN)
  add_compile_options(-fwasm-exceptions -msimd128 -DNDEBUG)
endif()

# Sources are found, not listed. The libraries are OBJECT libraries because operator families
# register themselves from static initialisers, which a linker would drop from an archive.
file(GLOB_RECURSE engine_sources CONFIGURE_DEPENDS src/*.cpp)
file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS src/kernels/*.cpp)
file(GLOB_RECURSE hot_sources CONFIGURE_DEPENDS src/runtime/run/*.cpp src/runtime/session.cpp src/memory/*.cpp src/formats/*.cpp)
file(GLOB_RECURSE cold_sources CONFIGURE_DEPENDS src/passes/*.cpp src/runtime/load/*.cpp src/onnx/graph_reader.cpp
     src/onnx/ort_reader.cpp)
file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS tests/cpp/*.cpp)
list(REMOVE_ITEM engine_sources ${kernel_sources})
if(EMSCRIPTEN)
  list(FILTER kernel_sources EXCLUDE REGEX "/thread_pool_serial\\.cpp$")
else()
  list(FILTER engine_sources EXCLUDE REGEX "/wasm_malloc\\.cpp$")
  list(FILTER kernel_sources EXCLUDE REGEX "/thread_pool\\.cpp$")
endif()

# Everything but the kernels, compiled once for all binaries: for size, except the run path and
# the weight formats, and for size at any cost where the code only compiles a model.
add_library(plateau-engine OBJECT ${engine_sources})
target_compile_options(plateau-engine PRIVATE -Os)
set_source_files_properties(${hot_sources} PROPERTIES COMPILE_OPTIONS -O2)
set_source_files_properties(${cold_sources} PROPERTIES COMPILE_OPTIONS -Oz)

# The kernels, compiled for speed and once per kernel set. They alone see Eigen.
function(plateau_add_kernels name)
  add_library(${name} OBJECT ${kernel_sources})
  target_compile_options(${name} PRIVATE -O3 ${ARGN})
  target_compile_definitions(${name} PRIVATE EIGEN_NO_MALLOC EIGEN_NO_IO EIGEN_DONT_PARALLELIZE)
  target_include_directories(${name} SYSTEM PRIVATE ${PLATEAU_EIGEN_DIR})
endfunction()

add_library(plateau-test-cases OBJECT ${test_sources})
target_compile_options(plateau-test-cases PRIVATE -O1)
target_compile_definitions(plateau-test-cases PRIVATE DOCTEST_CONFIG_NO_MULTITHREADING
                           DOCTEST_CONFIG_NO_POSIX_SIGNALS DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
target_include_directories(plateau-test-cases SYSTEM PRIVATE ${PLATEAU_DOCTEST_DIR})

if(EMSCRIPTEN)
  include(cmake/wasm.cmake)
else()
  include(cmake/native.cmake)
endif()
