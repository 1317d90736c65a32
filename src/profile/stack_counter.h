/* Counts the entries of branch stacks, and the ranges between them. */
#pragma once

#include "flow/source.h"
#include "profile/edges.h"

struct stack_counter;

struct stack_counter *stack_counter_create(struct edge_profile *profile, const struct trace_setup *setup);

/* SAMPLE's stack must have all kinds of branch. */
void stack_counter_add(struct stack_counter *counter, const struct sample *sample, const struct task *task);

/* Puts all that was counted in the profile, and frees COUNTER. */
void stack_counter_finish(struct stack_counter *counter);
