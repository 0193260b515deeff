/* Cordon's C API. The ABI is stable: see libcordon(3). The JSON is that of cordon-batch(5).
 *
 * Every function may be called from any thread. None installs a signal handler, changes the
 * process's state, prints or exits. */
#ifndef CORDON_CORDON_H
#define CORDON_CORDON_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct cordon_pool cordon_pool;
typedef struct cordon_run cordon_run;

/* For a standard stream, in place of a descriptor. */
enum {
  CORDON_COLLECT = -2, /* input from the request; output into the reply */
  CORDON_PIPE = -3     /* replaced by your end of a pipe, or by -1 if nothing could be started */
};

const char* cordon_version(void);

/* Keeps sandboxes built ahead. `options` may be NULL. Returns NULL only when out of memory. */
cordon_pool* cordon_pool_new(const char* options);
/* NULL if the pool works. Otherwise a receipt that says why not, which its runs get too. */
const char* cordon_pool_error(const cordon_pool* pool);
/* Its runs go on. Once they are freed too, the lasting sandboxes that it has started end. */
void cordon_pool_free(cordon_pool* pool);

/* Starts a run. `pool` may be NULL, and so may `stdio`, which means CORDON_COLLECT for all three.
 * A request with "start", "sandbox", "cp", "snapshot" or "stop" is for a lasting sandbox.
 * Returns NULL only when out of memory: any other failure is a run that has ended and says why. */
cordon_run* cordon_spawn(cordon_pool* pool, const char* request, int stdio[3]);
/* The same, with the command and the input as bytes, which need not be UTF-8. */
cordon_run* cordon_spawn_argv(cordon_pool* pool, const char* request, const char* const* argv,
                              const void* input, size_t input_size, int stdio[3]);

/* 1 once the run has ended; 0 if `timeout_ms` passed first. Negative means no timeout. */
int cordon_wait(cordon_run* run, int timeout_ms);
/* Readable when cordon_wait(run, 0) has work to do, and once the run has ended. Do not close it.
 * It is -1 only for a run that has already failed for want of descriptors. */
int cordon_fd(const cordon_run* run);
/* Sends the command SIGTERM, and kills it five seconds later. Returns at once. */
void cordon_cancel(cordon_run* run);

/* These give NULL or -1 until cordon_wait has returned 1. The text lasts as long as the run. */
const char* cordon_reply(cordon_run* run);
const char* cordon_receipt(cordon_run* run); /* the reply without the output */
const char* cordon_outcome(cordon_run* run); /* the receipt's outcome.kind */
int cordon_status(cordon_run* run);          /* what `cordon run` would exit with */
/* What was collected of stream 1 or 2, and how much more was dropped. Either count may be NULL. */
const char* cordon_output(cordon_run* run, int stream, size_t* size, size_t* dropped);

/* Cancels the run if it has not ended, and waits until it has. */
void cordon_run_free(cordon_run* run);

#ifdef __cplusplus
}
#endif

#endif
