# Defines Tidemark::tidemark, the library with its headers; Tidemark::gc, which stands in for
# libgc; and Tidemark::command.

# Through links, since /lib may stand for /usr/lib.
get_filename_component(_tidemark_prefix "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(_tidemark_prefix "${_tidemark_prefix}/../../@UP@" ABSOLUTE)

if(NOT TARGET Tidemark::tidemark)
  add_library(Tidemark::tidemark SHARED IMPORTED)
  set_target_properties(Tidemark::tidemark PROPERTIES
    IMPORTED_LOCATION "${_tidemark_prefix}/@LIBDIR@/libtidemark.so.0"
    IMPORTED_SONAME libtidemark.so.0
    INTERFACE_INCLUDE_DIRECTORIES "${_tidemark_prefix}/include")

  add_library(Tidemark::gc SHARED IMPORTED)
  set_target_properties(Tidemark::gc PROPERTIES
    IMPORTED_LOCATION "${_tidemark_prefix}/@LIBDIR@/tidemark/libtidemark-gc.so"
    IMPORTED_SONAME libgc.so.1)

  add_executable(Tidemark::command IMPORTED)
  set_target_properties(Tidemark::command PROPERTIES
    IMPORTED_LOCATION "${_tidemark_prefix}/bin/tidemark")
endif()

unset(_tidemark_prefix)
