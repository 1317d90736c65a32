/* The two ends of a capture, which leave no tracee. Only for x86-64 hosts. */
#pragma once

#include "capture/family.h"

void family_kill(struct tracee_family *family);

/* Lets them go on as if they had never been traced. */
void family_release(struct tracee_family *family);
