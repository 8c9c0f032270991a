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

# These fork and hide /proc in ways that the sanitizers cannot follow.
foreach(name IN ITEMS puppet actor)
  add_executable(${name} programs/${name}.cpp)
  target_compile_options(${name} PRIVATE -fno-sanitize=all)
  target_link_options(${name} PRIVATE -fno-sanitize=all -static -pthread)
endforeach()

# What the tests ask of drainit does not depend on how well they are optimised themselves.
add_compile_options(-O0)

add_library(test_support STATIC)
add_sources(test_support support/*.cpp)
target_include_directories(test_support PUBLIC .)
target_compile_definitions(test_support PUBLIC
  DRAINIT_BUILD_DIR="${PROJECT_BINARY_DIR}" DRAINIT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(test_support PUBLIC drainit_lib doctest::doctest Threads::Threads)

add_library(doctest_main STATIC programs/doctest_main.cpp)
target_link_libraries(doctest_main PUBLIC doctest::doctest)

add_executable(unit_tests)
add_sources(unit_tests unit/*.cpp)
target_link_libraries(unit_tests PRIVATE test_support doctest_main)
add_test(NAME unit COMMAND unit_tests)

# Each file is a test of its own, with its folder for a label.
add_executable(process_tests)
add_sources(process_tests process/*.cpp stress/*.cpp)
target_link_libraries(process_tests PRIVATE test_support doctest_main)
file(GLOB test_files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} process/*_test.cpp stress/*_test.cpp)
foreach(file IN LISTS test_files)
  cmake_path(GET file PARENT_PATH label)
  cmake_path(REMOVE_EXTENSION file OUTPUT_VARIABLE name)
  add_test(NAME ${name}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/isolate ${PROJECT_BINARY_DIR} $<TARGET_FILE:process_tests> --source-file=*/${file})
  set_tests_properties(${name} PROPERTIES LABELS ${label} TIMEOUT 900)
endforeach()
# The longest go first, also in a fresh build, where ctest has no times to go by.
set_tests_properties(stress/storms_test stress/launchers_everywhere_test stress/relay_load_test process/hardening_test
  process/launchers_test process/hooks_test PROPERTIES COST 100)
# These start so many processes at once that they would starve the tests beside them.
set_tests_properties(process/entrypoints_test stress/fork_storm_test PROPERTIES RUN_SERIAL ON)
# Its verdicts depend on when the app gets its signal, which a starved drainit sends late.
set_tests_properties(process/rehearsal_advice_test PROPERTIES RUN_SERIAL ON)

add_executable(bench EXCLUDE_FROM_ALL)
add_sources(bench bench/*.cpp)
target_link_libraries(bench PRIVATE test_support)
