// Preloaded into an instance, this puts its wall clock a day ahead.
// libfaketime cannot: it leaves out cnd_timedwait, so each of librdkafka's waits would last that day.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>

enum { AHEAD = 86400 };

int clock_gettime(clockid_t clock, struct timespec *now) {
  int failed = syscall(SYS_clock_gettime, clock, now);
  if (!failed && clock == CLOCK_REALTIME) now->tv_sec += AHEAD;
  return failed;
}

int gettimeofday(struct timeval *now, void *zone) {
  int failed = syscall(SYS_gettimeofday, now, zone);
  if (!failed) now->tv_sec += AHEAD;
  return failed;
}

int timespec_get(struct timespec *now, int base) {
  return clock_gettime(CLOCK_REALTIME, now) ? 0 : base;
}

// The deadline was made from the clock above, and the kernel holds it against the true one.
int cnd_timedwait(cnd_t *condition, mtx_t *mutex, const struct timespec *deadline) {
  int (*wait)(cnd_t *, mtx_t *, const struct timespec *) = dlsym(RTLD_NEXT, "cnd_timedwait");
  struct timespec true_deadline = {deadline->tv_sec - AHEAD, deadline->tv_nsec};
  return wait(condition, mutex, &true_deadline);
}
