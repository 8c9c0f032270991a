cmake_minimum_required(VERSION 3.25)
project(drainit VERSION 0.1.0 DESCRIPTION "A PID 1 for containers that drains the app before stopping it" LANGUAGES CXX)

option(DRAINIT_TESTS "Build the tests and benchmarks" OFF)
option(DRAINIT_SANITIZE "Build with ASan and UBSan, linked dynamically" OFF)
option(DRAINIT_FUZZ "Build the libFuzzer targets; needs clang" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE MinSizeRel CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# `cmake --compile-no-warning-as-error` turns this off.
set(CMAKE_COMPILE_WARNING_AS_ERROR ON)
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-missing-field-initializers)

if(DRAINIT_SANITIZE OR DRAINIT_FUZZ)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -g1
                      $<$<BOOL:${DRAINIT_FUZZ}>:-fsanitize=fuzzer-no-link>)
  add_link_options(-fsanitize=address,undefined)
endif()

# tools/release gives the headers another way, since beside them lie those of the wrong C library.
list(APPEND CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES ${DRAINIT_IGNORED_INCLUDES})
find_package(CLI11 2.1 CONFIG REQUIRED)
find_package(fmt 9 CONFIG REQUIRED)
find_package(Boost 1.81 CONFIG REQUIRED)

file(READ LICENSE DRAINIT_LICENSE)
configure_file(include/drainit/about.hpp.in include/drainit/about.hpp @ONLY)

add_library(drainit_lib OBJECT
  src/cli/command_line.cpp src/cli/invocation.cpp src/cli/options.cpp src/cli/values.cpp
  src/core/app_stop.cpp src/core/choice.cpp src/core/lifecycle.cpp src/core/process_tree.cpp src/core/program_kind.cpp
  src/core/signals.cpp src/core/sweep.cpp src/core/text.cpp src/core/trap_watch.cpp
  src/net/app_routes.cpp src/net/conversation.cpp src/net/framer.cpp src/net/listener.cpp src/net/loop.cpp
  src/net/network.cpp src/net/port_check.cpp src/net/probe_server.cpp src/net/readiness.cpp src/net/relay.cpp
  src/net/relay_connection.cpp
  src/os/census.cpp src/os/descendants.cpp src/os/fd.cpp src/os/hooks.cpp src/os/listener_search.cpp src/os/log.cpp
  src/os/proc_files.cpp src/os/proc_text.cpp src/os/process_details.cpp src/os/signal_queue.cpp src/os/spawn.cpp
  src/os/terminal.cpp
  src/forwarder.cpp src/report.cpp src/stopper.cpp src/supervisor.cpp)
target_include_directories(drainit_lib PUBLIC include ${PROJECT_BINARY_DIR}/include)
target_link_libraries(drainit_lib PUBLIC CLI11::CLI11 fmt::fmt-header-only Boost::headers)
# Asio looks for timerfd only in glibc, and without it wakes every five minutes.
target_compile_definitions(drainit_lib PUBLIC BOOST_ASIO_HAS_TIMERFD)
if(Boost_VERSION VERSION_LESS 1.86)
  target_compile_definitions(drainit_lib PRIVATE BOOST_PROCESS_USE_STD_FS)
else()
  # Boost.Process is a compiled library from here on. Where it is only a shared one, drainit cannot be static.
  set(BUILD_SHARED_LIBS OFF)
  find_package(Boost CONFIG REQUIRED COMPONENTS process)
  target_link_libraries(drainit_lib PUBLIC Boost::process)
  get_target_property(process_library_type Boost::process TYPE)
endif()

add_executable(drainit src/main.cpp)
target_link_libraries(drainit PRIVATE drainit_lib)
if(NOT DRAINIT_SANITIZE AND NOT DRAINIT_FUZZ)
  target_compile_options(drainit_lib PUBLIC -ffunction-sections -fdata-sections)
  target_link_options(drainit PRIVATE -Wl,--gc-sections $<$<CONFIG:MinSizeRel,Release>:-s>)
  if(process_library_type STREQUAL SHARED_LIBRARY)
    message(WARNING "Boost.Process has no static library here, so drainit will be linked dynamically")
    # A prefix such as conda's also holds the libstdc++ that its Boost was built on.
    target_link_directories(drainit PRIVATE $<TARGET_FILE_DIR:Boost::process>)
    set_target_properties(drainit PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  else()
    target_link_options(drainit PRIVATE -static)
  endif()
endif()

include(GNUInstallDirs)
install(TARGETS drainit)
install(FILES man/drainit.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
install(FILES ${DRAINIT_NOTICES} DESTINATION ${CMAKE_INSTALL_DOCDIR})  # tools/release collects these.

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The drainit authors")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
include(CPack)

if(DRAINIT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(DRAINIT_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
