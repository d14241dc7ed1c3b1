# The engine and its tests as a native program. Sanitizers come in through CMAKE_CXX_FLAGS.
plateau_add_kernels(plateau-kernels)

add_executable(plateau-tests)
target_link_libraries(plateau-tests PRIVATE plateau-test-cases plateau-engine plateau-kernels)
