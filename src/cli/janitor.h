/* A process that removes a temporary directory however this one ends. There is one at a time. */
#pragma once

/* Returns 0 or an errno. Call it before starting threads. */
int janitor_start(const char *path);

/* Has it finish, if there is one. */
void janitor_dismiss(void);
