/* No version nodes: these must stand in for glibc's and libstdc++'s symbols of any version. */
{
  global:
    tidemark_*;

    malloc; free; calloc; realloc; reallocarray; cfree; free_sized; free_aligned_sized;
    memalign; aligned_alloc; posix_memalign; valloc; pvalloc; malloc_usable_size;
    mallinfo; mallinfo2; mallopt; malloc_trim; malloc_stats; malloc_info;
    mallocx; rallocx; xallocx; sallocx; dallocx; sdallocx; nallocx; mallctl;
    _Znwm*; _Znam*; _ZdlPv*; _ZdaPv*;

    __register_atfork; pthread_create; unshare; setns;
    execve; execveat; fexecve; execv; execvp; execvpe; execl; execlp; execle;
    setuid; setgid; seteuid; setegid; setreuid; setregid; setresuid; setresgid;
    setgroups; initgroups;
    mmap; mmap64; munmap; mremap; ioctl; epoll_ctl;

    nanosleep; clock_nanosleep; thrd_sleep; sleep; usleep; pause; sigsuspend;
    poll; __poll_chk; ppoll; __ppoll_chk; select; pselect; epoll_wait; epoll_pwait; epoll_pwait2;
    sem_timedwait; sem_clockwait; sigtimedwait; sigwaitinfo; msgrcv; msgsnd; semop; semtimedop;
    read; __read_chk; readv; recv; __recv_chk; recvfrom; __recvfrom_chk; recvmsg; recvmmsg;
    write; writev; send; sendto; sendmsg; sendmmsg; accept; accept4; connect;
  local:
    *;
};
