/* Writes archive/traces.otf2 with the OTF2 library. Each of two ranks joins a barrier of its own, at its
   own time, and then one of both. Rank 1 has two metric locations, and a third belongs to no rank. */
#include <otf2/otf2.h>

enum { EMPTY, BARRIER, POWER, SOCKET };
enum { SELF, WORLD };

static OTF2_FlushType flush(void *data, OTF2_FileType type, OTF2_LocationRef location, void *caller, bool last) {
    return OTF2_FLUSH;
}

static void barrier(OTF2_EvtWriter *events, OTF2_CommRef comm, uint64_t start, uint64_t end) {
    OTF2_EvtWriter_Enter(events, NULL, start, 0);
    OTF2_EvtWriter_MpiCollectiveBegin(events, NULL, start);
    OTF2_EvtWriter_MpiCollectiveEnd(events, NULL, end, OTF2_COLLECTIVE_OP_BARRIER, comm, OTF2_UNDEFINED_UINT32, 0, 0);
    OTF2_EvtWriter_Leave(events, NULL, end, 0);
}

int main(void) {
    OTF2_Archive *archive = OTF2_Archive_Open("archive", "traces", OTF2_FILEMODE_WRITE, 1 << 20, 1 << 22,
                                              OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
    OTF2_FlushCallbacks callbacks = {flush, NULL};
    OTF2_Archive_SetFlushCallbacks(archive, &callbacks, NULL);
    OTF2_Archive_SetSerialCollectiveCallbacks(archive);
    OTF2_Archive_OpenEvtFiles(archive);
    OTF2_Type type = OTF2_TYPE_INT64;
    for (int location = 0; location < 5; location++) {
        OTF2_EvtWriter *events = OTF2_Archive_GetEvtWriter(archive, location);
        if (location < 2) {
            barrier(events, SELF, 10 + 10 * location, 40);
            barrier(events, WORLD, 50, 60);
        } else {
            for (int time = 5; time < 100; time += 90) {
                OTF2_MetricValue value = {.signed_int = 100 * location + time};
                OTF2_EvtWriter_Metric(events, NULL, time, 0, 1, &type, &value);
            }
        }
        OTF2_Archive_CloseEvtWriter(archive, events);
    }
    OTF2_Archive_CloseEvtFiles(archive);

    OTF2_GlobalDefWriter *all = OTF2_Archive_GetGlobalDefWriter(archive);
    OTF2_GlobalDefWriter_WriteClockProperties(all, 1000000000, 0, 100, OTF2_UNDEFINED_TIMESTAMP);
    const char *strings[] = {"", "MPI_Barrier", "power", "socket"};
    for (int id = 0; id < 4; id++) OTF2_GlobalDefWriter_WriteString(all, id, strings[id]);
    OTF2_GlobalDefWriter_WriteRegion(all, 0, BARRIER, BARRIER, EMPTY, OTF2_REGION_ROLE_BARRIER, OTF2_PARADIGM_MPI, 0,
                                     EMPTY, 0, 0);
    OTF2_GlobalDefWriter_WriteSystemTreeNode(all, 0, EMPTY, EMPTY, OTF2_UNDEFINED_SYSTEM_TREE_NODE);
    for (int process = 0; process < 3; process++)
        OTF2_GlobalDefWriter_WriteLocationGroup(all, process, EMPTY, OTF2_LOCATION_GROUP_TYPE_PROCESS, 0,
                                                OTF2_UNDEFINED_LOCATION_GROUP);
    for (int rank = 0; rank < 2; rank++)
        OTF2_GlobalDefWriter_WriteLocation(all, rank, EMPTY, OTF2_LOCATION_TYPE_CPU_THREAD, 8, rank);
    for (int location = 2; location < 5; location++)
        OTF2_GlobalDefWriter_WriteLocation(all, location, SOCKET, OTF2_LOCATION_TYPE_METRIC, 2, location / 2);
    uint64_t ranks[] = {0, 1};
    OTF2_GlobalDefWriter_WriteGroup(all, 0, EMPTY, OTF2_GROUP_TYPE_COMM_LOCATIONS, OTF2_PARADIGM_MPI, 0, 2, ranks);
    OTF2_GlobalDefWriter_WriteGroup(all, 1, EMPTY, OTF2_GROUP_TYPE_COMM_SELF, OTF2_PARADIGM_MPI, 0, 0, NULL);
    OTF2_GlobalDefWriter_WriteGroup(all, 2, EMPTY, OTF2_GROUP_TYPE_COMM_GROUP, OTF2_PARADIGM_MPI, 0, 2, ranks);
    OTF2_GlobalDefWriter_WriteComm(all, SELF, EMPTY, 1, OTF2_UNDEFINED_COMM, 0);
    OTF2_GlobalDefWriter_WriteComm(all, WORLD, EMPTY, 2, OTF2_UNDEFINED_COMM, 0);
    OTF2_MetricMemberRef member = 0;
    OTF2_GlobalDefWriter_WriteMetricMember(all, member, POWER, EMPTY, OTF2_METRIC_TYPE_OTHER,
                                           OTF2_METRIC_ABSOLUTE_POINT, type, OTF2_BASE_DECIMAL, 0, EMPTY);
    OTF2_GlobalDefWriter_WriteMetricClass(all, 0, 1, &member, OTF2_METRIC_ASYNCHRONOUS, OTF2_RECORDER_KIND_CPU);
    return OTF2_Archive_Close(archive);
}
