/* Takes in what the kernel reports of the tracees: their stops, children and ends. Only for x86-64 hosts. */
#pragma once

#include "capture/family.h"

/* Takes over the program PID, which is stopped at its exec event. */
void family_adopt_program(struct tracee_family *family, int32_t pid);

/* Takes over the THREADS of the process PID, which have just been seized. */
void family_adopt_process(struct tracee_family *family, int32_t pid, const thread_ids *threads);

/* Takes one report, with FLAGS for waitpid(). Returns false if there was none. */
bool family_take_report(struct tracee_family *family, int flags);

/* Takes the report that the thread TID has ended. */
void family_take_end(struct tracee_family *family, int32_t tid, int status);
