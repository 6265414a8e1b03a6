/* The CUPTI of this machine, found at run time. */
#pragma once

#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_version.h>
#include <stdbool.h>

#define CUPTI_12_9 27

#define CUPTI_FUNCTIONS(each) \
    each(GetVersion) each(GetResultString) each(Subscribe) each(EnableCallback) \
        each(GetCallbackName) each(GetTimestamp) each(GetStreamIdEx) each(ActivityEnable) \
            each(ActivityDisable) each(ActivityRegisterCallbacks) each(ActivitySetAttribute) \
                each(ActivityFlushAll) each(ActivityGetNextRecord) \
                    each(ActivityGetNumDroppedRecords) each(ActivityEnableLatencyTimestamps)

#define CUPTI_MEMBER(name) __typeof__(cupti##name) *name;

struct cupti {
    CUPTI_FUNCTIONS(CUPTI_MEMBER)
    uint32_t version;
    CUpti_SubscriberHandle subscriber;
};

extern struct cupti cupti;

/* Loads it and subscribes. On failure, tells the user why, and no function of it may be called. */
bool library_subscribe(CUpti_CallbackFunc callback);
/* Tells the user of a call that failed. */
bool library_check(CUptiResult result, const char *what);
