"""The gRPC service as mtable was built with it."""

from google.protobuf import descriptor_pb2, descriptor_pool

from support.paths import BUILD


def our_service():
    pool = descriptor_pool.DescriptorPool()
    pool.Add(
        descriptor_pb2.FileDescriptorSet.FromString((BUILD / "wire.descriptors").read_bytes()).file[
            0
        ]
    )
    return pool.FindServiceByName("wire.Milvus")
