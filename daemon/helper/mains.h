/* What the workers run in place of a command. Each gives an exit status. */
#pragma once

#include "process/worker.h"

int inspector_main(void);
int opener_main(void);
int downloader_main(void);
