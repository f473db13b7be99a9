#include "leaving.c"
