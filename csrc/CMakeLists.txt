find_package(Threads REQUIRED)

# clang-cl reads -Wall as -Weverything, and takes most of GCC's options only behind a prefix.
if(MSVC)
  add_compile_options(/W4 /utf-8 /bigobj)
  add_compile_definitions(_CRT_SECURE_NO_WARNINGS)
  set(gnu /clang:)
else()
  add_compile_options(-Wall -Wextra)
endif()

# With contraction off, the compiler fuses no product by itself, so every loop rounds alike.
add_compile_options(${gnu}-ffp-contract=off ${gnu}-fno-math-errno ${gnu}-fno-trapping-math
                    $<$<BOOL:${KERNELCORE_WERROR}>:-Werror>)

# & and | join comparisons on purpose where a branch would be mispredicted.
add_compile_options($<$<CXX_COMPILER_ID:Clang,AppleClang>:-Wno-bitwise-instead-of-logical>)

if(KERNELCORE_SANITIZE)
  add_compile_options(-fsanitize=${KERNELCORE_SANITIZE} -fno-sanitize-recover=all -g1 -O1)
  add_compile_definitions(_GLIBCXX_ASSERTIONS KC_SANITIZE)
  add_link_options(-fsanitize=${KERNELCORE_SANITIZE})
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS runtime/*.cpp simd/*.cpp gram/*.cpp structured/*.cpp
     smo/*.cpp distance/*.cpp explain/*.cpp stats/*.cpp)
set(target_sources ${sources})
list(FILTER sources EXCLUDE REGEX "_target\\.cpp$")
list(FILTER target_sources INCLUDE REGEX "_target\\.cpp$")

add_library(core STATIC ${sources})
if(KERNELCORE_UNITY)
  # The files of a folder are compiled together, so that the standard library's templates are parsed
  # and instantiated once for each folder. Their file-local names must therefore differ.
  set_target_properties(core PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS sources)
    file(RELATIVE_PATH path ${CMAKE_CURRENT_SOURCE_DIR} ${source})
    string(REGEX MATCH "^[a-z]+" folder ${path})
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder})
  endforeach()
  # The macros of <windows.h> must not reach other files.
  set_source_files_properties(runtime/platform.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endif()
target_include_directories(core PUBLIC .)
target_link_libraries(core PUBLIC Threads::Threads)

function(add_simd_target name)
  add_library(${name} OBJECT ${target_sources})
  target_include_directories(${name} PRIVATE .)
  target_compile_definitions(${name} PRIVATE KC_TARGET=${name})
  target_compile_options(${name} PRIVATE ${ARGN})
  target_precompile_headers(${name} PRIVATE simd/vector.hpp)
  target_sources(core PRIVATE $<TARGET_OBJECTS:${name}>)
endfunction()

add_simd_target(baseline)
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" is_x86_64)
if(is_x86_64)
  add_simd_target(avx2 -mavx2 -mfma)
  add_simd_target(avx512 -mavx2 -mfma -mavx512f -mavx512dq -mavx512vl -mavx512bw)
  # GCC 12 warns of the deliberately undefined vectors in its own AVX-512 header (its bug 105593).
  # The other targets compile the same code with these warnings on.
  target_compile_options(avx512 PRIVATE
                         "$<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized;-Wno-maybe-uninitialized>")
endif()

if(KERNELCORE_TESTS)
  find_package(doctest REQUIRED)
  file(GLOB test_sources CONFIGURE_DEPENDS tests/*.cpp)
  add_executable(core_tests EXCLUDE_FROM_ALL ${test_sources})
  target_compile_options(core_tests PRIVATE -O1)
  target_link_libraries(core_tests PRIVATE core doctest::doctest)
endif()

if(KERNELCORE_BENCH)
  find_package(benchmark REQUIRED)
  add_executable(core_bench EXCLUDE_FROM_ALL bench/bench.cpp)
  target_link_libraries(core_bench PRIVATE core benchmark::benchmark)
endif()
