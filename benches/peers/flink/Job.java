import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.Objects;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichFlatMapFunction;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.api.common.state.MapState;
import org.apache.flink.api.common.state.MapStateDescriptor;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.sink.TransactionNamingStrategy;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.connector.kafka.source.reader.deserializer.KafkaRecordDeserializationSchema;
import org.apache.flink.runtime.state.FunctionInitializationContext;
import org.apache.flink.runtime.state.FunctionSnapshotContext;
import org.apache.flink.streaming.api.checkpoint.CheckpointedFunction;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.util.Collector;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/**
 * The same job as a Flink user would build it: exactly-once, seen matches and totals in RocksDB,
 * and every award in a Cassandra ledger before its checkpoint completes. It validates nothing and
 * keeps no rollups. Every record is a player's id with a protobuf message.
 */
public class Job {
  static final int PARALLELISM = 2;
  /** For each subtask. In all, as many as the Kafka Streams job has. */
  static final int WRITES_IN_FLIGHT = 768 / PARALLELISM;

  /** The subtasks run in this process, so they share its connection to Cassandra. */
  static Ledger ledger;

  public static void main(String[] args) {
    try {
      run(Arguments.parse(args));
    } catch (Exception e) {
      // The Cassandra driver's threads would keep a failed job's process alive.
      e.printStackTrace();
      System.exit(1);
    }
  }

  static void run(Arguments arguments) throws Exception {
    ledger = new Ledger(arguments.cassandraHost(), arguments.name());
    var flink = StreamExecutionEnvironment.createLocalEnvironment(PARALLELISM, settings(arguments));
    flink.fromSource(source(arguments), WatermarkStrategy.noWatermarks(), "matches")
        .keyBy(part -> part.f0, Types.STRING)
        .flatMap(new Apply(arguments.curve()))
        .sinkTo(sink(arguments));
    flink.execute(arguments.name());
  }

  static Configuration settings(Arguments arguments) {
    var stateDir = Path.of(arguments.stateDir()).toAbsolutePath();
    var settings = new Configuration();

    // A level-up is seen once its checkpoint completes, and each checkpoint flushes RocksDB to a new file.
    settings.setString("execution.checkpointing.interval", System.getProperty("checkpoint", "100") + " ms");
    settings.setString("execution.checkpointing.mode", "EXACTLY_ONCE");
    settings.setString("execution.checkpointing.incremental", "true");
    settings.setString("execution.checkpointing.dir", stateDir.resolve("checkpoints").toUri().toString());
    // A restart would hide a failure in the figures.
    settings.setString("restart-strategy.type", "none");

    settings.setString("state.backend.type", "rocksdb");
    settings.setString("state.backend.rocksdb.use-bloom-filter", "true");
    // The first two levels are rewritten too often to be worth compressing.
    settings.setString("state.backend.rocksdb.compression.per.level", "NO_COMPRESSION;NO_COMPRESSION;LZ4_COMPRESSION");
    // For RocksDB's memtables and block cache. A local cluster has 128 MB by default.
    settings.setString("taskmanager.memory.managed.size", "512 mb");
    // A killed process leaves its temporary files, so they go where the state goes.
    settings.setString("io.tmp.dirs", stateDir.toString());
    settings.setString("web.tmpdir", stateDir.toString());

    settings.setString("pipeline.object-reuse", "true");
    // Fails at the start if any type would fall back to Kryo.
    settings.setString("pipeline.generic-types", "false");

    // A local cluster always has a REST endpoint. It has no web UI without flink-runtime-web.
    settings.setString("rest.address", "127.0.0.1");
    settings.setString("rest.bind-address", "127.0.0.1");
    settings.setString("rest.bind-port", "0");
    settings.setString("jobmanager.bind-host", "127.0.0.1");
    settings.setString("taskmanager.bind-host", "127.0.0.1");
    settings.setString("taskmanager.host", "127.0.0.1");
    return settings;
  }

  /** Offsets are kept in checkpoints, so it needs no consumer group. */
  static KafkaSource<Tuple2<String, byte[]>> source(Arguments arguments) {
    return KafkaSource.<Tuple2<String, byte[]>>builder()
        .setBootstrapServers(arguments.brokers())
        .setTopics(arguments.sourceTopic())
        .setStartingOffsets(OffsetsInitializer.earliest())
        .setProperty("isolation.level", "read_committed")
        .setDeserializer(new Split())
        .build();
  }

  static KafkaSink<Tuple2<String, byte[]>> sink(Arguments arguments) {
    var keyedByPlayer = KafkaRecordSerializationSchema.<Tuple2<String, byte[]>>builder()
        .setTopic(arguments.levelUpTopic())
        .setKeySerializationSchema(new PlayerId())
        .setValueSerializationSchema(new Message())
        .build();
    return KafkaSink.<Tuple2<String, byte[]>>builder()
        .setBootstrapServers(arguments.brokers())
        .setRecordSerializer(keyedByPlayer)
        .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE)
        .setTransactionalIdPrefix(arguments.name())
        // Reuses a few transactional ids. By default the broker has to keep one for every checkpoint.
        .setTransactionNamingStrategy(TransactionNamingStrategy.POOLING)
        // Flink's default is an hour, and a broker allows 15 minutes.
        .setProperty("transaction.timeout.ms", "900000")
        // A pooled id is refused until the broker has finished its last commit, and the subtask waits meanwhile.
        .setProperty("retry.backoff.ms", "10")
        // A checkpoint flushes the producer, so lingering delays no level-up.
        .setProperty("linger.ms", "100")
        .setProperty("batch.size", "131072")
        .setProperty("compression.type", "lz4")
        .build();
  }

  /** A class, because the sink cannot infer the type of a lambda. */
  static class PlayerId implements SerializationSchema<Tuple2<String, byte[]>> {
    @Override
    public byte[] serialize(Tuple2<String, byte[]> levelUp) {
      return levelUp.f0.getBytes(StandardCharsets.UTF_8);
    }
  }

  static class Message implements SerializationSchema<Tuple2<String, byte[]>> {
    @Override
    public byte[] serialize(Tuple2<String, byte[]> levelUp) {
      return levelUp.f1;
    }
  }

  /** Reads a match as one record for each of its players. */
  static class Split implements KafkaRecordDeserializationSchema<Tuple2<String, byte[]>> {
    @Override
    public void deserialize(ConsumerRecord<byte[], byte[]> record, Collector<Tuple2<String, byte[]>> parts) {
      Match.parse(record.value()).forEachPlayer((player, own) -> parts.collect(Tuple2.of(player, own.bytes())));
    }

    @Override
    public TypeInformation<Tuple2<String, byte[]>> getProducedType() {
      return Types.TUPLE(Types.STRING, Types.PRIMITIVE_ARRAY(Types.BYTE));
    }
  }

  /** Turns a player's part of a match into ledger rows and level-ups, unless they have had it before. */
  static class Apply extends RichFlatMapFunction<Tuple2<String, byte[]>, Tuple2<String, byte[]>>
      implements CheckpointedFunction {
    private final Curve curve;
    private transient MapState<String, Boolean> seen;
    private transient MapState<String, Long> totals;
    private transient Ledger.Writer writer;

    Apply(Curve curve) {
      this.curve = curve;
    }

    @Override
    public void initializeState(FunctionInitializationContext context) {
      var state = context.getKeyedStateStore();
      seen = state.getMapState(new MapStateDescriptor<>("seen", Types.STRING, Types.BOOLEAN));
      totals = state.getMapState(new MapStateDescriptor<>("totals", Types.STRING, Types.LONG));
    }

    @Override
    public void open(OpenContext context) {
      writer = ledger.writer(WRITES_IN_FLIGHT);
    }

    @Override
    public void flatMap(Tuple2<String, byte[]> part, Collector<Tuple2<String, byte[]>> levelUps) throws Exception {
      String player = part.f0;
      Match match = Match.parse(part.f1);
      if (seen.contains(match.id())) {
        return;
      }
      seen.put(match.id(), true);
      for (Award award : match.awards()) {
        long before = Objects.requireNonNullElse(totals.get(award.mini()), 0L);
        totals.put(award.mini(), before + award.xp());
        curve.forEachLevelUp(match.id(), award, before,
            levelUp -> levelUps.collect(Tuple2.of(player, levelUp.bytes())));
      }
      writer.start(match);
    }

    /** No checkpoint completes until the ledger has every award before it. */
    @Override
    public void snapshotState(FunctionSnapshotContext context) {
      writer.flush();
    }
  }
}
