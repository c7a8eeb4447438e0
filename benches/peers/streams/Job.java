import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.Repartitioned;
import org.apache.kafka.streams.processor.StateStore;
import org.apache.kafka.streams.processor.StateStoreContext;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.StoreBuilder;
import org.apache.kafka.streams.state.Stores;

/**
 * The same job as a Kafka Streams user would build it: exactly-once, seen matches and totals in
 * RocksDB, and every award in a Cassandra ledger before its offset commits. It validates nothing
 * and keeps no rollups.
 */
public class Job {
  /** For each of the 12 tasks. */
  static final int WRITES_IN_FLIGHT = 64;

  public static void main(String[] args) {
    var arguments = Arguments.parse(args);
    var ledger = new Ledger(arguments.cassandraHost(), arguments.name());

    var builder = new StreamsBuilder();
    for (String name : List.of("seen", "totals")) {
      var store = Stores.persistentKeyValueStore(name);
      builder.addStateStore(Stores.keyValueStoreBuilder(store, Serdes.String(), Serdes.Long()).withCachingEnabled());
    }
    builder.addStateStore(new Writes(ledger));
    builder.stream(arguments.sourceTopic(), Consumed.with(Serdes.ByteArray(), Serdes.ByteArray()))
        .flatMap((key, value) -> split(value))
        .repartition(Repartitioned.with(Serdes.String(), Serdes.ByteArray()))
        .process(() -> new Apply(arguments.curve()), "seen", "totals", "writes")
        .to(arguments.levelUpTopic(), Produced.with(Serdes.String(), Serdes.ByteArray()));
    new KafkaStreams(builder.build(), settings(arguments)).start();
  }

  static Properties settings(Arguments arguments) {
    var settings = new Properties();
    settings.put("application.id", arguments.name());
    settings.put("bootstrap.servers", arguments.brokers());
    settings.put("state.dir", arguments.stateDir());
    settings.put("processing.guarantee", "exactly_once_v2");
    settings.put("num.stream.threads", System.getProperty("threads", "2"));
    settings.put("commit.interval.ms", System.getProperty("commit", "100"));
    settings.put("producer.batch.size", "131072");
    settings.put("producer.compression.type", "lz4");
    settings.put("statestore.cache.max.bytes", "134217728");
    return settings;
  }

  static List<KeyValue<String, byte[]>> split(byte[] match) {
    var parts = new ArrayList<KeyValue<String, byte[]>>();
    Match.parse(match).forEachPlayer((player, own) -> parts.add(KeyValue.pair(player, own.bytes())));
    return parts;
  }

  /** Turns a player's part of a match into ledger rows and level-ups, unless they have had it before. */
  static class Apply implements Processor<String, byte[], String, byte[]> {
    private final Curve curve;
    private ProcessorContext<String, byte[]> context;
    private KeyValueStore<String, Long> seen;
    private KeyValueStore<String, Long> totals;
    private Ledger.Writer writer;

    Apply(Curve curve) {
      this.curve = curve;
    }

    @Override
    public void init(ProcessorContext<String, byte[]> context) {
      this.context = context;
      seen = context.getStateStore("seen");
      totals = context.getStateStore("totals");
      writer = context.<Writes>getStateStore("writes").writer;
    }

    @Override
    public void process(Record<String, byte[]> record) {
      String player = record.key();
      Match match = Match.parse(record.value());
      if (seen.putIfAbsent(player + "\0" + match.id(), 0L) != null) {
        return;
      }
      for (Award award : match.awards()) {
        String key = player + "\0" + award.mini();
        long before = Objects.requireNonNullElse(totals.get(key), 0L);
        totals.put(key, before + award.xp());
        curve.forEachLevelUp(match.id(), award, before, levelUp -> context.forward(record.withValue(levelUp.bytes())));
      }
      writer.start(match);
    }
  }

  /** Cassandra writes in flight. Streams flushes every store before it commits, so flush waits for them. */
  static class Writes implements StateStore, StoreBuilder<Writes> {
    private final Ledger ledger;
    private final Ledger.Writer writer;

    Writes(Ledger ledger) {
      this.ledger = ledger;
      writer = ledger.writer(WRITES_IN_FLIGHT);
    }

    @Override
    public void flush() {
      writer.flush();
    }

    @Override
    public String name() {
      return "writes";
    }

    @Override
    public void init(StateStoreContext context, StateStore root) {
      context.register(root, (key, value) -> {});
    }

    @Override
    public void close() {}

    @Override
    public boolean persistent() {
      return false;
    }

    @Override
    public boolean isOpen() {
      return true;
    }

    @Override
    public Writes build() {
      return new Writes(ledger);
    }

    @Override
    public Map<String, String> logConfig() {
      return Map.of();
    }

    @Override
    public boolean loggingEnabled() {
      return false;
    }

    @Override
    public StoreBuilder<Writes> withCachingEnabled() {
      return this;
    }

    @Override
    public StoreBuilder<Writes> withCachingDisabled() {
      return this;
    }

    @Override
    public StoreBuilder<Writes> withLoggingEnabled(Map<String, String> config) {
      return this;
    }

    @Override
    public StoreBuilder<Writes> withLoggingDisabled() {
      return this;
    }
  }
}
