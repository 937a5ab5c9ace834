/* The inspector can open nothing itself: it asks the core for each further file. */
#pragma once

enum finder_place {
	FIND_IN_TARGET, /* a path inside the root of the process that maps the file */
	FIND_ON_HOST,   /* a path below one of the host's debug directories: ".build-id/ab/cd.debug"
			 */
	FIND_DOWNLOADED, /* a build ID in hex; -EINPROGRESS while debuginfod is being asked */
};

struct finder {
	/*
	 * What file_view_open() takes, or a negative errno. The core hands over only regular
	 * files that begin like ELF, PE or a portable PDB.
	 */
	int (*open)(void *context, enum finder_place place, const char *name);
	void *context;
};
