#pragma once

/* The program starts itself with one of these as its only argument; main() hands over at once. */
#define INSPECTOR_COMMAND "internal-inspector"
#define DOWNLOADER_COMMAND "internal-downloader"

/* Each gives an exit status. */
int inspector_main(void);
int downloader_main(void);
