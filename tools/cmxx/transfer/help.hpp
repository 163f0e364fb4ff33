// SPDX-License-Identifier: GPL-2.0
// What --help says of the jobs.
#pragma once

#include "transfer/options.hpp"

namespace cmxx::transfer {

struct JobHelp {
    Job job;
    const char* name;
    const char* summary;
    const char* examples;
};

inline constexpr std::array<JobHelp, 5> job_help = {{
    {Job::send, "send", "Send a string or a file to 'cmxx receive'",
     R"(  cmxx send --server-addr HOST --send-string hello
  cmxx send --server-addr HOST --file disk.img --num-connections 4
  tar c src | cmxx send --server-addr HOST --file -
  cmxx send --send-string hello --local-descriptor-path a --remote-descriptor-path b)"},
    {Job::receive, "receive", "Take what 'cmxx send' sends",
     R"(  cmxx receive
  cmxx receive --output copy.img
  cmxx receive | tar x
  cmxx receive --local-descriptor-path b --remote-descriptor-path a)"},
    {Job::write, "write", "Write a string or a file into the memory of 'cmxx respond'",
     R"(  cmxx write --server-addr HOST --write-string hello --immediate 0xabcd
  cmxx write --server-addr HOST --file disk.img
  cmxx write --file disk.img --local-descriptor-path a --remote-descriptor-path b \
      --remote-resource-descriptor-path memory)"},
    {Job::read, "read", "Read a string or a file from the memory of 'cmxx respond'",
     R"(  cmxx read --server-addr HOST
  cmxx read --server-addr HOST --output copy.img --gpu 0000:3b:00.0)"},
    {Job::respond, "respond", "Take what 'cmxx write' writes, or offer data to 'cmxx read'",
     R"(  cmxx respond                        print what 'cmxx write' writes
  cmxx respond --output copy.img      store it
  cmxx respond --read-string hello    offer a string to 'cmxx read'
  cmxx respond --file disk.img        offer a file
  cmxx respond --local-descriptor-path b --remote-descriptor-path a \
      --remote-resource-descriptor-path memory)"},
}};

inline constexpr const char* common_help =
    R"(The side without --server-addr listens, for one transfer with whoever connects first. Messages go
to standard error. The exit status is 0 only if all the data arrived and its checksum matched.)";

inline constexpr const char* overview = R"(Examples, on one host and on another:
  cmxx receive                      cmxx send  --server-addr HOST --send-string hello
  cmxx respond                      cmxx write --server-addr HOST --write-string hello
  cmxx respond --read-string hello  cmxx read  --server-addr HOST
  cmxx receive --output copy.img    cmxx send  --server-addr HOST --file disk.img
  cmxx bench --listen               cmxx bench --server-addr HOST)";

} // namespace cmxx::transfer
