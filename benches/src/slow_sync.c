/* Preloaded into a server, this makes each of its syncs take DELAY_NS longer, as on a slower disk. */
#include <errno.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static int slowly(long call, int fd) {
    struct timespec left = {0, DELAY_NS};
    while (nanosleep(&left, &left) != 0 && errno == EINTR) {
    }
    return (int)syscall(call, fd);
}

int fsync(int fd) { return slowly(SYS_fsync, fd); }

int fdatasync(int fd) { return slowly(SYS_fdatasync, fd); }
