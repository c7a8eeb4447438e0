import com.google.protobuf.CodedInputStream;
import com.google.protobuf.Timestamp;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.function.BiConsumer;

/** The fields of xpledger.v1.MatchEnded that the jobs use. */
record Match(String id, long seconds, List<Award> awards) {
  static Match parse(byte[] bytes) {
    try {
      var in = CodedInputStream.newInstance(bytes);
      String id = "";
      long seconds = 0;
      var awards = new ArrayList<Award>();
      for (int tag = in.readTag(); tag != 0; tag = in.readTag()) {
        switch (tag >> 3) {
          case 1 -> id = in.readString();
          case 2 -> seconds = Timestamp.parseFrom(in.readByteArray()).getSeconds();
          case 3 -> awards.add(Award.parse(in.readByteArray()));
          default -> in.skipField(tag);
        }
      }
      return new Match(id, seconds, awards);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Gives each player, with a match that holds only their awards. */
  void forEachPlayer(BiConsumer<String, Match> action) {
    var byPlayer = new LinkedHashMap<String, List<Award>>();
    for (Award award : awards) {
      byPlayer.computeIfAbsent(award.player(), player -> new ArrayList<>()).add(award);
    }
    byPlayer.forEach((player, own) -> action.accept(player, new Match(id, seconds, own)));
  }

  byte[] bytes() {
    return Fields.encode(out -> {
      out.writeString(1, id);
      out.writeMessage(2, Timestamp.newBuilder().setSeconds(seconds).build());
      for (Award award : awards) {
        out.writeByteArray(3, award.bytes());
      }
    });
  }
}
