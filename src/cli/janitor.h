/* A process that removes a temporary directory however this one ends. */
#pragma once

/* Returns 0 or an errno. Call it before starting threads. */
int janitor_start(const char *path);

/* Has all of them finish. */
void janitor_dismiss(void);
