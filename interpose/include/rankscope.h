/* Named regions for rankscope. There is nothing to link: the names travel through MPI_Pcontrol,
 * which does nothing unless a tool is loaded. Regions nest, per thread.
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef RANKSCOPE_H
#define RANKSCOPE_H

#include <mpi.h>

static inline void rankscope_mark_(int level, const char *name) {
    int started, ended;
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    if (started && !ended) MPI_Pcontrol(level, name);
}

static inline void rankscope_begin(const char *name) { rankscope_mark_(0x72730001, name); }
static inline void rankscope_end(const char *name) { rankscope_mark_(0x72730002, name); }

#endif
