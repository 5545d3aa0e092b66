/* No version nodes: these must stand in for glibc's and libstdc++'s symbols of any version. */
{
  global:
    tidemark_*;
    __lsan_*;
    GC_*; /* Only in libtidemark-gc.so. */

    malloc; free; calloc; realloc; reallocarray; cfree; free_sized; free_aligned_sized;
    memalign; aligned_alloc; posix_memalign; valloc; pvalloc; malloc_usable_size;
    __libc_malloc; __libc_free; __libc_calloc; __libc_realloc; __libc_memalign;
    mallinfo; mallinfo2; mallopt; malloc_trim; malloc_stats; malloc_info;
    mallocx; rallocx; xallocx; sallocx; dallocx; sdallocx; nallocx; mallctl;
    _Znwm*; _Znam*; _ZdlPv*; _ZdaPv*;

    __register_atfork; pthread_create; thrd_create; unshare; setns; dlopen; dlmopen; dlclose;
    execve; execveat; fexecve; execv; execvp; execvpe; execl; execlp; execle;
    posix_spawn; posix_spawnp; _exit; _Exit; daemon; abort; raise; kill; chroot;
    setuid; setgid; seteuid; setegid; setreuid; setregid; setresuid; setresgid;
    setgroups; initgroups;
    mmap; mmap64; munmap; mremap; mprotect; ioctl; madvise; mincore; pipe2; prctl; syscall;
    sigaction; sigaltstack; sigprocmask; swapcontext;
    longjmp; _longjmp; siglongjmp; __longjmp_chk;

    epoll_ctl; timer_create; timer_delete; mq_notify; sigqueue; pthread_sigqueue; getaddrinfo_a;
    aio_read; aio_write; aio_fsync; lio_listio; aio_return;
    aio_read64; aio_write64; aio_fsync64; lio_listio64; aio_return64; pidfd_send_signal;

    nanosleep; clock_nanosleep; thrd_sleep; sleep; usleep; pause; sigsuspend;
    poll; __poll_chk; ppoll; __ppoll_chk; select; pselect; epoll_wait; epoll_pwait; epoll_pwait2;
    sem_timedwait; sem_clockwait; sigtimedwait; sigwaitinfo; msgrcv; msgsnd; semop; semtimedop;
    aio_suspend; aio_suspend64;
    read; __read_chk; readv; recv; __recv_chk; recvfrom; __recvfrom_chk; recvmsg; recvmmsg;
    write; writev; send; sendto; sendmsg; sendmmsg; accept; accept4; connect;
    pread; pread64; __pread_chk; __pread64_chk; preadv; preadv64; preadv2; preadv64v2;
    pwritev2; pwritev64v2; getrandom; sendfile; sendfile64; splice;
  local:
    *;
};
