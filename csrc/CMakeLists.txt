find_package(Threads REQUIRED)

# With contraction off, the compiler fuses no product by itself, so every loop rounds alike.
add_compile_options(-Wall -Wextra -ffp-contract=off -fno-math-errno -fno-trapping-math
                    $<$<BOOL:${KERNELCORE_WERROR}>:-Werror>)

# & and | join comparisons on purpose where a branch would be mispredicted.
add_compile_options($<$<CXX_COMPILER_ID:Clang,AppleClang>:-Wno-bitwise-instead-of-logical>)

if(KERNELCORE_SANITIZE)
  add_compile_options(-fsanitize=${KERNELCORE_SANITIZE} -fno-sanitize-recover=all -g1 -O1)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${KERNELCORE_SANITIZE})
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS runtime/*.cpp simd/*.cpp gram/*.cpp structured/*.cpp
     smo/*.cpp distance/*.cpp)
set(target_sources ${sources})
list(FILTER sources EXCLUDE REGEX "_target\\.cpp$")
list(FILTER target_sources INCLUDE REGEX "_target\\.cpp$")

add_library(core STATIC ${sources})
target_include_directories(core PUBLIC .)
target_link_libraries(core PUBLIC Threads::Threads)

function(add_simd_target name)
  add_library(${name} OBJECT ${target_sources})
  target_include_directories(${name} PRIVATE .)
  target_compile_definitions(${name} PRIVATE KC_TARGET=${name})
  target_compile_options(${name} PRIVATE ${ARGN})
  target_sources(core PRIVATE $<TARGET_OBJECTS:${name}>)
endfunction()

add_simd_target(baseline)
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" is_x86_64)
if(is_x86_64)
  add_simd_target(avx2 -mavx2 -mfma)
  add_simd_target(avx512 -mavx2 -mfma -mavx512f -mavx512dq -mavx512vl -mavx512bw)
endif()

if(KERNELCORE_TESTS)
  find_package(doctest REQUIRED)
  file(GLOB test_sources CONFIGURE_DEPENDS tests/*.cpp)
  add_executable(core_tests ${test_sources})
  target_compile_options(core_tests PRIVATE -O1)
  target_link_libraries(core_tests PRIVATE core doctest::doctest)
endif()

if(KERNELCORE_BENCH)
  find_package(benchmark REQUIRED)
  add_executable(core_bench bench/bench.cpp)
  target_link_libraries(core_bench PRIVATE core benchmark::benchmark)
endif()
