/* Sampled stacks as a flame chart on each thread's track: a slice lasts as long as successive samples share it. */
#pragma once

#include "host/export/trace_writer.h"

void trace_put_stacks(struct trace_writer *writer);
