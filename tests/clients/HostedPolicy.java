import java.util.Map;
import java.util.Set;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.AlterConfigPolicy;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Makes a broker keep some settings to itself, as a hosted one does. */
public class HostedPolicy implements CreateTopicPolicy, AlterConfigPolicy {
  private static final Set<String> PROTECTED = Set.of("min.insync.replicas", "segment.ms");

  @Override
  public void validate(CreateTopicPolicy.RequestMetadata request) {
    check(request.configs());
  }

  @Override
  public void validate(AlterConfigPolicy.RequestMetadata request) {
    check(request.configs());
  }

  private static void check(Map<String, String> settings) {
    if (settings.keySet().stream().anyMatch(PROTECTED::contains)) {
      throw new PolicyViolationException("that setting is managed for you");
    }
    if (Long.parseLong(settings.getOrDefault("retention.ms", "0")) > 100 * 86_400_000L) {
      throw new PolicyViolationException("your plan keeps at most 100 days");
    }
  }

  @Override
  public void configure(Map<String, ?> settings) {}

  @Override
  public void close() {}
}
