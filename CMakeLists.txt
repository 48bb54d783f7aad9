cmake_minimum_required(VERSION 3.20)
project(bisector VERSION 0.1.0 LANGUAGES CXX)

option(BISECTOR_PYTHON "Build the Python extension" OFF)
option(BISECTOR_WERROR "Treat compiler warnings as errors" OFF)
option(BISECTOR_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

find_package(Eigen3 3.4 CONFIG REQUIRED PATH_SUFFIXES cmeel.prefix/share/eigen3/cmake)
find_package(Threads REQUIRED)

if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang|IntelLLVM")
  message(FATAL_ERROR "The kernels need the vector extensions of GCC or Clang. On Windows, use clang-cl.")
endif()
if(MSVC)  # that is, clang-cl, which takes GCC's options behind a prefix
  set(gcc_style /clang:)
endif()

add_compile_options(${gcc_style}-Wall -Wextra ${gcc_style}-fno-math-errno $<$<BOOL:${BISECTOR_WERROR}>:-Werror>)
if(BISECTOR_SANITIZE)
  add_compile_options(-O1 -g1 -UNDEBUG -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS csrc/*.cpp)
list(FILTER core_sources EXCLUDE REGEX "csrc/(bindings/|kernels/instruction_set)")
add_library(bisector STATIC ${core_sources})
target_compile_features(bisector PUBLIC cxx_std_17)
target_include_directories(bisector PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/csrc>
                                           $<INSTALL_INTERFACE:include/bisector>)
target_link_libraries(bisector PUBLIC Eigen3::Eigen Threads::Threads)

# The kernels are compiled once per instruction set, and kernels/dispatch.cpp picks one at run time.
function(add_kernels name)
  add_library(kernels_${name} OBJECT csrc/kernels/instruction_set.cpp)
  target_include_directories(kernels_${name} PRIVATE csrc)
  target_compile_definitions(kernels_${name} PRIVATE BISECTOR_KERNELS=${name}_kernels)
  target_compile_options(kernels_${name} PRIVATE ${gcc_style}-ffp-contract=fast -Wno-psabi ${ARGN})
  target_sources(bisector PRIVATE $<TARGET_OBJECTS:kernels_${name}>)
endfunction()
add_kernels(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_kernels(avx2 -mavx2 -mfma)
  add_kernels(avx512 -mavx512f -mavx512dq -mavx512vl -mfma)
  target_compile_definitions(bisector PRIVATE BISECTOR_X86)
  if(MSVC)  # __builtin_cpu_supports needs a library that clang-cl does not link by itself.
    execute_process(COMMAND ${CMAKE_CXX_COMPILER} /clang:--rtlib=compiler-rt /clang:-print-libgcc-file-name
                    OUTPUT_VARIABLE builtins OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
    cmake_path(SET builtins "${builtins}")
    target_link_libraries(bisector PRIVATE "${builtins}")
  endif()
endif()

# The CMake package. The wheel takes only the python component.
include(CMakePackageConfigHelpers)
write_basic_package_version_file(bisectorConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(TARGETS bisector EXPORT bisectorTargets ARCHIVE DESTINATION lib COMPONENT cpp)
install(EXPORT bisectorTargets NAMESPACE bisector:: DESTINATION lib/cmake/bisector COMPONENT cpp)
install(FILES cmake/bisectorConfig.cmake ${PROJECT_BINARY_DIR}/bisectorConfigVersion.cmake
        DESTINATION lib/cmake/bisector COMPONENT cpp)
install(DIRECTORY csrc/ DESTINATION include/bisector COMPONENT cpp
        FILES_MATCHING PATTERN "*.hpp" PATTERN bindings EXCLUDE)

if(BISECTOR_PYTHON)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  file(GLOB binding_sources CONFIGURE_DEPENDS csrc/bindings/*.cpp)
  pybind11_add_module(_core NO_EXTRAS ${binding_sources})
  target_link_libraries(_core PRIVATE bisector)
  target_compile_options(_core PRIVATE -O1)  # Glue only, and it halves their compile time.
  install(TARGETS _core LIBRARY DESTINATION bisector COMPONENT python)
endif()
