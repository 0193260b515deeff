/* cc run.c $(pkg-config --cflags --libs cordon) */

#include <cordon/cordon.h>
#include <stdio.h>

int main(void) {
  const char* request = "{\"command\": [\"tr\", \"a-z\", \"A-Z\"], \"stdin\": \"hello\\n\"}";
  cordon_run* run = cordon_spawn(NULL, request, NULL);
  if (!run) return 1;
  cordon_wait(run, -1);
  printf("%s: %s", cordon_outcome(run), cordon_output(run, 1, NULL, NULL));
  const int status = cordon_status(run);
  cordon_run_free(run);
  return status;
}
