#pragma once

// The relay's processes read hostile bytes, so each gives up what it does not need before it reads
// any. Every other system call then fails with EPERM.
namespace cordon {

// Keeps the caller's other processes, and core files, from showing this one's memory.
void forbid_inspection();

// It can then use the descriptors that it has or is sent, and up to 1 GiB of memory. It cannot open
// a file, make or connect a socket, or start, signal or trace a process.
void confine_interceptor();

// It can then make IP sockets, also in the sandbox's namespaces, and read files. Where the kernel
// has Landlock, those are only the files in /etc and beside the resolver's.
void confine_relay();

}  // namespace cordon
