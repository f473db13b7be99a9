/* Writes archive/traces.otf2 as Score-P does with sampling: every event names a calling context.
   Rank 0 has a timer of 10 ms, and rank 1 counts cycles. A tick is a millisecond. */
#include <otf2/otf2.h>

enum { MAIN, SOLVE, BARRIER, PROGRESS, EMPTY, SOURCE, PROPERTY, MODULE };
static const char *strings[] = {"main", "solve", "MPI_Barrier", "progress", "", "/src/app.c",
                                "EXECUTABLE/SHARED OBJECT", "/bin/app"};

static OTF2_FlushType flush(void *data, OTF2_FileType type, OTF2_LocationRef location, void *caller, bool last) {
    return OTF2_FLUSH;
}

int main(void) {
    OTF2_Archive *archive = OTF2_Archive_Open("archive", "traces", OTF2_FILEMODE_WRITE, 1 << 20, 1 << 22,
                                              OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
    OTF2_FlushCallbacks callbacks = {flush, NULL};
    OTF2_Archive_SetFlushCallbacks(archive, &callbacks, NULL);
    OTF2_Archive_SetSerialCollectiveCallbacks(archive);
    OTF2_Archive_OpenEvtFiles(archive);
    for (int rank = 0; rank < 2; rank++) {
        OTF2_EvtWriter *events = OTF2_Archive_GetEvtWriter(archive, rank);
        OTF2_EvtWriter_CallingContextSample(events, NULL, 5, SOLVE, 3, rank);
        OTF2_EvtWriter_CallingContextSample(events, NULL, 12, SOLVE, 1, rank);
        OTF2_EvtWriter_CallingContextEnter(events, NULL, 15, BARRIER, 2);
        OTF2_EvtWriter_CallingContextSample(events, NULL, 20, PROGRESS, 2, rank);
        OTF2_EvtWriter_CallingContextLeave(events, NULL, 25, BARRIER);
        OTF2_Archive_CloseEvtWriter(archive, events);
    }
    OTF2_Archive_CloseEvtFiles(archive);

    OTF2_GlobalDefWriter *all = OTF2_Archive_GetGlobalDefWriter(archive);
    OTF2_GlobalDefWriter_WriteClockProperties(all, 1000, 0, 25, OTF2_UNDEFINED_TIMESTAMP);
    for (int id = 0; id <= MODULE; id++) OTF2_GlobalDefWriter_WriteString(all, id, strings[id]);
    OTF2_GlobalDefWriter_WriteSystemTreeNode(all, 0, EMPTY, EMPTY, OTF2_UNDEFINED_SYSTEM_TREE_NODE);
    for (int rank = 0; rank < 2; rank++) {
        OTF2_GlobalDefWriter_WriteLocationGroup(all, rank, EMPTY, OTF2_LOCATION_GROUP_TYPE_PROCESS, 0,
                                                OTF2_UNDEFINED_LOCATION_GROUP);
        OTF2_GlobalDefWriter_WriteLocation(all, rank, EMPTY, OTF2_LOCATION_TYPE_CPU_THREAD, 5, rank);
    }
    /* Each of the four calls the next. */
    for (int id = MAIN; id <= PROGRESS; id++) {
        OTF2_Paradigm paradigm = id == BARRIER ? OTF2_PARADIGM_MPI : OTF2_PARADIGM_SAMPLING;
        OTF2_GlobalDefWriter_WriteRegion(all, id, id, id, EMPTY, OTF2_REGION_ROLE_FUNCTION, paradigm, 0, EMPTY, 0, 0);
        if (id < BARRIER) OTF2_GlobalDefWriter_WriteSourceCodeLocation(all, id, SOURCE, 10 + id);
        OTF2_GlobalDefWriter_WriteCallingContext(all, id, id, id < BARRIER ? id : OTF2_UNDEFINED_SOURCE_CODE_LOCATION,
                                                 id == MAIN ? OTF2_UNDEFINED_CALLING_CONTEXT : id - 1);
    }
    OTF2_AttributeValue module = {.stringRef = MODULE};
    OTF2_GlobalDefWriter_WriteCallingContextProperty(all, SOLVE, PROPERTY, OTF2_TYPE_STRING, module);
    OTF2_GlobalDefWriter_WriteInterruptGenerator(all, 0, EMPTY, OTF2_INTERRUPT_GENERATOR_MODE_TIME, OTF2_BASE_DECIMAL,
                                                 -6, 10000);
    OTF2_GlobalDefWriter_WriteInterruptGenerator(all, 1, EMPTY, OTF2_INTERRUPT_GENERATOR_MODE_COUNT, OTF2_BASE_DECIMAL,
                                                 0, 10000000);
    return OTF2_Archive_Close(archive);
}
