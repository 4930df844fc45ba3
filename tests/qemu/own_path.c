// Preloaded into an emulated roofmark. It starts its workers from /proc/self/exe, which the host's
// kernel cannot run, so that link is made to name the script that starts the emulator.

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// The host's shell, which runs that script, would try to load this file too.
__attribute__((constructor)) static void keep_from_children(void) { unsetenv("LD_PRELOAD"); }

ssize_t readlink(const char *link, char *target, size_t room) {
    const char *script = getenv("EMULATOR_SCRIPT");
    if (!script || strcmp(link, "/proc/self/exe") != 0) return readlinkat(AT_FDCWD, link, target, room);
    size_t length = strnlen(script, room);
    memcpy(target, script, length);
    return (ssize_t)length;
}
