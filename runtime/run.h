/* A run is a program with all its children, or all the ranks of a job. This owns its identity. */
#pragma once

#include <limits.h>
#include <stdbool.h>

struct run {
    char id[32];
    char directory[PATH_MAX]; /* where it began; a relative TRACE_OUTPUT starts here */
    long founder;             /* the pid that began it, if that was in this program */
    long launcher;            /* the pid of trace-run, or 0 */
    bool is_job;              /* the id is that of a job, which its other ranks share */
};

extern struct run run;

/* Joins the run named in the environment, or begins one and names it there. */
void run_init(void);
/* Sets a variable of the environment to `assignment`, which must last. */
void run_export(char *assignment);
/* Adds a trace to trace-run's list, or with NULL only looks. True if it is the run's first. */
bool run_enlist(const char *path);
/* This process is the program that the user started. */
bool run_is_root(void);
