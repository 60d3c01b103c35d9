//! The custom resources that stand for stored data, although they may own no claim. `docs/reference/data.md` lists them.

/// Each entry is an API group and its kinds.
type Table = &'static [(&'static str, &'static str)];

const IN_CLUSTER: Table = &[
    ("snapshot.storage.k8s.io", "VolumeSnapshot VolumeSnapshotContent"),
    ("groupsnapshot.storage.k8s.io", "VolumeGroupSnapshot VolumeGroupSnapshotContent"),
    ("postgresql.cnpg.io", "Cluster Database"),
    ("acid.zalan.do", "postgresql"),
    ("postgres-operator.crunchydata.com", "PostgresCluster"),
    ("pgv2.percona.com", "PerconaPGCluster"),
    ("pxc.percona.com", "PerconaXtraDBCluster"),
    ("ps.percona.com", "PerconaServerMySQL"),
    ("psmdb.percona.com", "PerconaServerMongoDB"),
    ("mysql.oracle.com", "InnoDBCluster"),
    ("k8s.mariadb.com", "MariaDB Database"),
    ("mongodbcommunity.mongodb.com", "MongoDBCommunity"),
    ("cassandra.datastax.com", "CassandraDatacenter"),
    ("clickhouse.altinity.com", "ClickHouseInstallation"),
    ("elasticsearch.k8s.elastic.co", "Elasticsearch"),
    ("opensearch.opster.io", "OpenSearchCluster"),
    ("opensearch.org", "OpenSearchCluster"),
    ("redis.redis.opstreelabs.in", "Redis RedisCluster RedisReplication"),
    ("databases.spotahome.com", "RedisFailover"),
    ("kafka.strimzi.io", "Kafka KafkaNodePool KafkaTopic"),
    ("cluster.redpanda.com", "Redpanda Topic"),
    ("rabbitmq.com", "RabbitmqCluster Vhost Queue"),
    ("minio.min.io", "Tenant"),
    ("ceph.rook.io", "CephCluster CephBlockPool CephFilesystem CephObjectStore"),
    ("objectbucket.io", "ObjectBucketClaim ObjectBucket"),
];

// A cloud's tables name only the service, which is the first part of the group.

const AWS: Table = &[
    ("s3", "Bucket DirectoryBucket"),
    ("ec2", "EBSVolume EBSSnapshot Volume"),
    ("efs", "FileSystem"),
    (
        "rds",
        "Instance Cluster GlobalCluster Snapshot ClusterSnapshot DBInstance DBCluster DBSnapshot DBClusterSnapshot",
    ),
    ("database", "RDSInstance"),
    ("docdb", "Cluster DBCluster"),
    ("dynamodb", "Table GlobalTable"),
    ("redshift", "Cluster"),
    ("elasticache", "Cluster CacheCluster ReplicationGroup"),
    ("opensearch", "Domain"),
    ("opensearchservice", "Domain"),
    ("kafka", "Cluster"),
    ("kms", "Key"),
];

const GOOGLE: Table = &[
    ("storage", "Bucket StorageBucket"),
    ("compute", "Disk RegionDisk Snapshot ComputeDisk ComputeSnapshot"),
    ("filestore", "Instance FilestoreInstance"),
    ("sql", "DatabaseInstance Database SQLInstance SQLDatabase"),
    ("alloydb", "Cluster AlloyDBCluster"),
    ("spanner", "Instance Database SpannerInstance SpannerDatabase"),
    ("bigtable", "Instance Table BigtableInstance BigtableTable"),
    ("bigquery", "Dataset Table BigQueryDataset BigQueryTable"),
    ("firestore", "Database FirestoreDatabase"),
    ("redis", "Instance Cluster RedisInstance RedisCluster"),
    ("kms", "CryptoKey KMSCryptoKey"),
];

const AZURE: Table = &[
    ("storage", "Account Container Share"),
    ("compute", "ManagedDisk Snapshot"),
    ("dbforpostgresql", "FlexibleServer FlexibleServerDatabase Server Database"),
    ("dbformysql", "FlexibleServer FlexibleDatabase"),
    ("sql", "MSSQLServer MSSQLDatabase MSSQLManagedInstance MSSQLManagedDatabase"),
    ("cosmosdb", "Account SQLDatabase MongoDatabase"),
    ("cache", "RedisCache"),
    ("keyvault", "Vault Key"),
];

/// What follows the service in the groups of Crossplane's providers, ACK and Config Connector.
const CLOUDS: [(&str, Table); 9] = [
    ("aws.upbound.io", AWS),
    ("aws.m.upbound.io", AWS),
    ("aws.crossplane.io", AWS),
    ("services.k8s.aws", AWS),
    ("gcp.upbound.io", GOOGLE),
    ("gcp.m.upbound.io", GOOGLE),
    ("cnrm.cloud.google.com", GOOGLE),
    ("azure.upbound.io", AZURE),
    ("azure.m.upbound.io", AZURE),
];

pub(super) fn is_data_kind(group: &str, kind: &str) -> bool {
    data_kinds().any(|(known_group, known_kind)| known_kind == kind && known_group == group)
}

/// Every group and kind of the tables.
pub(super) fn data_kinds() -> impl Iterator<Item = (String, &'static str)> {
    let in_cluster = IN_CLUSTER.iter().map(|(group, kinds)| (group.to_string(), *kinds));
    let in_clouds = CLOUDS.into_iter().flat_map(|(provider, services)| {
        services.iter().map(move |(service, kinds)| (format!("{service}.{provider}"), *kinds))
    });
    in_cluster.chain(in_clouds).flat_map(|(group, kinds)| kinds.split(' ').map(move |kind| (group.clone(), kind)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stores_are_data_and_what_only_guards_them_is_not() {
        assert!(is_data_kind("s3.aws.m.upbound.io", "Bucket") && is_data_kind("rds.services.k8s.aws", "DBInstance"));
        assert!(!is_data_kind("s3.aws.upbound.io", "BucketPolicy") && !is_data_kind("kms.aws.upbound.io", "Grant"));
        assert!(!is_data_kind("ec2.aws.upbound.io", "Instance") && !is_data_kind("cluster.x-k8s.io", "Cluster"));
    }

    #[test]
    fn the_manual_has_every_row() {
        let manual = include_str!("../../docs/reference/data.md");
        for (group, kinds) in [IN_CLUSTER, AWS, GOOGLE, AZURE].concat() {
            let row = format!("`{group}`: {}", kinds.replace(' ', ", "));
            assert!(manual.contains(&row), "{row}");
        }
        assert!(CLOUDS.iter().all(|(provider, _)| manual.contains(provider)));
    }
}
