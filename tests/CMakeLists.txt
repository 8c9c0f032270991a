find_package(doctest CONFIG REQUIRED)
find_package(Threads REQUIRED)

# The fixtures run from the build tree, beside their npm packages.
file(GLOB fixture_files CONFIGURE_DEPENDS LIST_DIRECTORIES false fixtures/*)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/fixtures)
foreach(file IN LISTS fixture_files)
  configure_file(${file} fixtures/ COPYONLY)
endforeach()
add_custom_command(OUTPUT fixtures/node_modules/.package-lock.json
  COMMAND npm ci --ignore-scripts --no-audit --no-fund
  WORKING_DIRECTORY fixtures
  DEPENDS fixtures/package-lock.json)
add_custom_target(fixtures ALL DEPENDS fixtures/node_modules/.package-lock.json)

add_executable(puppet support/puppet.cpp)
# It forks and hides /proc in ways that the sanitizers cannot follow.
target_compile_options(puppet PRIVATE -fno-sanitize=all)
target_link_options(puppet PRIVATE -fno-sanitize=all -static)

add_library(test_support STATIC support/network.cpp support/program.cpp support/servers.cpp support/shapes.cpp)
target_include_directories(test_support PUBLIC .)
target_compile_definitions(test_support PUBLIC
  DRAINIT_BUILD_DIR="${PROJECT_BINARY_DIR}" DRAINIT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(test_support PUBLIC drainit_lib Threads::Threads)

add_library(doctest_main STATIC support/doctest_main.cpp)
target_link_libraries(doctest_main PUBLIC doctest::doctest)
target_compile_options(doctest_main PUBLIC -O0)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${unit_sources})
target_link_libraries(unit_tests PRIVATE test_support doctest_main)
add_test(NAME unit COMMAND unit_tests)

file(GLOB process_sources CONFIGURE_DEPENDS process/*_test.cpp)
add_executable(process_tests ${process_sources})
target_link_libraries(process_tests PRIVATE test_support doctest_main)
target_compile_definitions(process_tests PRIVATE $<$<BOOL:${DRAINIT_SANITIZE}>:DRAINIT_SANITIZED>)
foreach(source IN LISTS process_sources)
  get_filename_component(name ${source} NAME_WE)
  add_test(NAME ${name}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/isolate ${PROJECT_BINARY_DIR} $<TARGET_FILE:process_tests> --source-file=*/${name}.cpp)
  set_tests_properties(${name} PROPERTIES LABELS process TIMEOUT 900)
endforeach()

file(GLOB bench_sources CONFIGURE_DEPENDS bench/*.cpp)
add_executable(bench ${bench_sources})
target_link_libraries(bench PRIVATE test_support)
