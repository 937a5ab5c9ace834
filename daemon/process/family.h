/* Processes and their relatives, from files of /proc that never wait for the process. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct pid_list {
	pid_t *pids;
	size_t count, capacity;
};

struct process_stat {
	char state;
	pid_t parent;
	uint64_t start_ticks; /* since boot */
};

int pid_list_add(struct pid_list *list, pid_t pid);
/* The numbered entries of a directory: /proc's processes, or a process's threads. */
int pid_list_add_directory(struct pid_list *list, const char *path);
int pid_list_add_descendants(struct pid_list *list);
void pid_list_clear(struct pid_list *list);

int process_read_stat(pid_t pid, struct process_stat *stat);
/* The number on a line of /proc/PID/status, such as "Tgid"; or a negative errno. */
int64_t process_read_status(pid_t pid, const char *field);
/* The process that a thread belongs to, or a negative errno. */
pid_t process_of_thread(pid_t thread);
/* 0 when it cannot be read. */
uint64_t process_resident_bytes(pid_t pid);
/* The part of that which no file backs. */
uint64_t process_private_bytes(pid_t pid);
/* Also takes a thread. */
bool process_is_gone(pid_t pid);
