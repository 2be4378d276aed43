# sqtt_instrument(TARGET [OPTION...])  compiles TARGET through `sqtt cc OPTION...`
# sqtt::markers                        the marker header alone, for targets that are not instrumented
# sqtt::decoder                        the decoder's C interface
if(TARGET sqtt::markers)
  return()
endif()

get_filename_component(_sqtt_prefix "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(_sqtt_prefix "${_sqtt_prefix}/../../.." ABSOLUTE)

add_executable(sqtt::sqtt IMPORTED)
set_target_properties(sqtt::sqtt PROPERTIES IMPORTED_LOCATION "${_sqtt_prefix}/bin/sqtt")

add_library(sqtt::markers INTERFACE IMPORTED)
add_library(sqtt::decoder SHARED IMPORTED)
set_target_properties(sqtt::markers sqtt::decoder PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${_sqtt_prefix}/include/sqtt")
set_target_properties(sqtt::decoder PROPERTIES IMPORTED_LOCATION "${_sqtt_prefix}/lib/sqtt/librocprof-trace-decoder.so")
unset(_sqtt_prefix)

function(sqtt_instrument target)
  get_target_property(command sqtt::sqtt IMPORTED_LOCATION)
  foreach(language C CXX HIP)
    set_property(TARGET ${target} PROPERTY ${language}_COMPILER_LAUNCHER "${command}" cc ${ARGN} --)
  endforeach()
endfunction()
