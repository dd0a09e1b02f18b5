/* What every program of the job tests uses. */
#pragma once

#include <dirent.h>
#include <dlfcn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) check((condition) ? 1 : 0, __FILE__, __LINE__, #condition)

/* The status is one that neither the library nor a launcher gives. */
static inline void check(int holds, const char* file, int line, const char* text) {
  if (holds) return;
  fprintf(stderr, "%s:%d: failed: %s\n", file, line, text);
  _exit(42);
}

/* Forks as a library would that Transom knows nothing of, so that the globals stay shared. */
static inline pid_t unseen_fork(void) {
  pid_t (*function)(void) = NULL;
  *(void**)&function = dlsym(dlopen(NULL, RTLD_NOW), "fork");
  const pid_t child = function();
  CHECK(child >= 0);
  return child;
}

static inline int entries_of(const char* path) {
  DIR* directory = opendir(path);
  CHECK(directory != NULL);
  int count = 0;
  while (readdir(directory) != NULL) ++count;
  closedir(directory);
  return count;
}

/* As a shell gives it. */
static inline int status_of(pid_t child) {
  int status = -1;
  CHECK(waitpid(child, &status, 0) == child);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
