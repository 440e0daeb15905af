// The playground's panel for a speech-to-text model: record or choose audio, and read it.

import { button, element, labelled, note, outcome, row, stack } from "../../registry/playground/parts.js";

const clock = (seconds) => `${Math.floor(seconds / 60)}:${(seconds % 60).toFixed(1).padStart(4, "0")}`;

export function transcriptPanel(client, { languages }) {
  const { place, show } = outcome();
  const player = element("audio", { controls: true, hidden: true });
  const language = element("select", { className: "vino-input" }, new Option("Detect", ""), ...languages.map((code) => new Option(code)));
  const task = element("select", { className: "vino-input" }, new Option("Transcribe", "transcriptions"), new Option("Translate into English", "translations"));
  // The input stays out of the page, where the theme's script would mistake it for a theme widget.
  const picker = element("input", { type: "file", accept: "audio/*,video/*" });
  const recordButton = button("Record", () => (recorder ? recorder.stop() : record()), true);
  let audio, recorder;

  async function transcribe() {
    const [reply, took] = await client.upload(`audio/${task.value}`, { file: audio, language: language.value, response_format: "verbose_json" });
    const segments = reply.segments.map(({ start, text }) => element("p", {}, element("span", { className: "vino-subtle" }, clock(start)), text));
    return [...(segments.length ? segments : [note("No speech was heard.")]), note(`${clock(reply.duration)} of audio, answered in ${took}.`)];
  }

  function take(file) {
    URL.revokeObjectURL(player.src);
    Object.assign(player, { src: URL.createObjectURL((audio = file)), hidden: false });
    show(transcribe);
  }

  const record = () =>
    show(async () => {
      if (!navigator.mediaDevices) throw new Error("Browsers record only over HTTPS or on localhost. Choose a file instead.");
      const microphone = await navigator.mediaDevices.getUserMedia({ audio: true }).catch((error) => {
        throw new Error(`The microphone cannot be used: ${error.message}`);
      });
      recorder = new MediaRecorder(microphone);
      recorder.ondataavailable = ({ data }) => {
        for (const track of microphone.getTracks()) track.stop();
        [recorder, recordButton.textContent] = [null, "Record"];
        take(data);
      };
      recorder.start();
      recordButton.textContent = "Stop recording";
      return [note("Recording…")];
    });

  picker.onchange = () => {
    if (picker.files[0]) take(picker.files[0]);
    picker.value = "";
  };
  language.onchange = task.onchange = () => audio && show(transcribe);
  const options = languages.length > 1 && row(labelled("Language", language), labelled("Task", task));
  return stack(options, row(recordButton, button("Choose a file", () => picker.click())), player, place);
}
