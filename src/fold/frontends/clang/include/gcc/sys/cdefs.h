/* For a recent GCC, glibc turns on types and attributes that Clang lacks. So it alone is told the
   version that Clang usually claims, 4.2. Each of its headers comes here before it asks. */
#undef __GNUC_PREREQ
#define __GNUC_PREREQ(major, minor) ((major) < 4 || ((major) == 4 && (minor) <= 2))
#include_next <sys/cdefs.h>
