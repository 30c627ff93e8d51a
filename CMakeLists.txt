cmake_minimum_required(VERSION 3.26)

# The core is written with the vector extensions of GCC and Clang, which Microsoft's compiler lacks.
if(CMAKE_GENERATOR MATCHES "^Visual Studio" AND NOT CMAKE_GENERATOR_TOOLSET)
  set(CMAKE_GENERATOR_TOOLSET ClangCL)
endif()
project(kernelcore LANGUAGES CXX)
if(CMAKE_CXX_COMPILER_ID STREQUAL "MSVC")
  message(FATAL_ERROR "On Windows, kernelcore needs Clang. Install Visual Studio's "
                      "'C++ Clang tools for Windows', and set CXX=clang-cl if you use Ninja.")
endif()

option(KERNELCORE_WERROR "Treat warnings as errors" OFF)
option(KERNELCORE_TESTS "Build the C++ tests (needs doctest)" OFF)
option(KERNELCORE_BENCH "Build the microbenchmarks (needs Google Benchmark)" OFF)
option(KERNELCORE_UNITY "Compile each folder of the core as one file, which is faster" ON)
set(KERNELCORE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Python for Windows does not ship Microsoft's C++ library, so it is linked statically.
set(CMAKE_MSVC_RUNTIME_LIBRARY "MultiThreaded$<$<CONFIG:Debug>:Debug>")

# A compiler cache can reuse little that was built on a precompiled header.
if(CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_DISABLE_PRECOMPILE_HEADERS ON)
endif()

add_subdirectory(csrc)

if(SKBUILD)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
  find_package(Cython MODULE REQUIRED)
  include(UseCython)
  cython_transpile(kernelcore/_native/_kernelcore.pyx LANGUAGE CXX OUTPUT_VARIABLE binding)
  # In a target of its own, Cython need not wait until the core is compiled.
  add_custom_target(transpile DEPENDS "${binding}")
  if(SKBUILD_SABI_COMPONENT)
    set(stable_abi USE_SABI 3.11)
  endif()
  python_add_library(_kernelcore MODULE WITH_SOABI ${stable_abi} "${binding}"
                     kernelcore/_native/threadpoolctl.cpp)
  add_dependencies(_kernelcore transpile)
  target_include_directories(_kernelcore PRIVATE kernelcore/_native)
  target_compile_options(_kernelcore PRIVATE -O1)
  target_link_libraries(_kernelcore PRIVATE core)
  if(LINUX)
    # Hidden visibility does not cover the standard library. If its symbols were exported, a copy
    # that is linked statically could be mixed with the one that other extension modules use.
    set(exports ${CMAKE_CURRENT_BINARY_DIR}/exports.map)
    file(CONFIGURE OUTPUT ${exports} CONTENT "{ global: PyInit_*; kernelcore_*; local: *; };\n")
    target_link_options(_kernelcore PRIVATE "LINKER:--version-script=${exports}")
  endif()
  install(TARGETS _kernelcore DESTINATION kernelcore/_native)
endif()
