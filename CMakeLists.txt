cmake_minimum_required(VERSION 3.24...4.1)
project(koksma LANGUAGES CXX)

if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang" OR MSVC)
  message(FATAL_ERROR "koksma needs GCC or Clang. Set CXX to one of them.")
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(OpenMP COMPONENTS CXX)
if(NOT OpenMP_CXX_FOUND)
  message(WARNING "This compiler has no OpenMP, so koksma will run on one thread.")
endif()
find_path(KOKSMA_EIGEN_DIR Eigen/Core PATH_SUFFIXES eigency/eigen REQUIRED NO_CACHE
          DOC "The folder that holds Eigen 5's headers")

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
  set(all_levels baseline avx2 avx512)
else()
  set(all_levels baseline)
endif()
set(KOKSMA_LEVELS "${all_levels}" CACHE STRING "Instruction sets to build, one module each")
option(KOKSMA_SANITIZE "Check the core with AddressSanitizer and UBSan" OFF)
set(flags_avx2 -march=x86-64-v3)
# GCC 12 gives false warnings about its own AVX-512 headers.
set(flags_avx512 -march=x86-64-v4
  "$<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized>" "$<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>")

pybind11_add_module(_cpu NO_EXTRAS cpp/bindings/cpu.cpp)
install(TARGETS _cpu DESTINATION koksma)

file(GLOB core CONFIGURE_DEPENDS cpp/koksma/*.cpp)
file(GLOB bindings CONFIGURE_DEPENDS cpp/bindings/*.cpp)
list(FILTER bindings EXCLUDE REGEX "/cpu.cpp$")
# Most of a binding's compile time goes to pybind11 itself, so they are compiled as one file.
set_source_files_properties(${bindings} PROPERTIES UNITY_GROUP bindings)

foreach(level IN LISTS KOKSMA_LEVELS)
  set(module _core_${level})
  pybind11_add_module(${module} NO_EXTRAS ${core} ${bindings})
  set_target_properties(${module} PROPERTIES
    UNITY_BUILD ON UNITY_BUILD_MODE GROUP UNITY_BUILD_RELOCATABLE ON)
  target_precompile_headers(${module} PRIVATE <Eigen/Core> <functional> <memory> <variant>)
  target_include_directories(${module} PRIVATE cpp)
  target_include_directories(${module} SYSTEM PRIVATE ${KOKSMA_EIGEN_DIR})
  target_compile_definitions(${module} PRIVATE
    KOKSMA_MODULE=${module} EIGEN_FAST_MATH=0 EIGEN_DONT_PARALLELIZE)
  # Compensated sums need each rounding as written. Without -fno-tree-ter, GCC undoes the
  # interleaving of independent vector operations.
  target_compile_options(${module} PRIVATE ${flags_${level}} -Wall -Wextra -ffp-contract=off
    $<$<CXX_COMPILER_ID:GNU>:-fno-tree-ter -Wno-ignored-attributes>)
  target_link_libraries(${module} PRIVATE $<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_CXX>)
  if(KOKSMA_SANITIZE)
    # The checks left out keep tiles out of registers, which makes the loops ten times slower.
    set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all
      -fno-sanitize-address-use-after-scope -fno-sanitize=null,object-size,pointer-overflow,vptr)
    target_compile_options(${module} PRIVATE ${sanitizers} -O2 -g1 -UNDEBUG)
    target_compile_definitions(${module} PRIVATE KOKSMA_HOT=) # Flattening would take minutes.
    target_link_options(${module} PRIVATE ${sanitizers})
  endif()
  install(TARGETS ${module} DESTINATION koksma)
endforeach()
