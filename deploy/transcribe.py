"""A local transcriber for `voice.command`: `python transcribe.py MODEL FILE`.

It needs ffmpeg, and torch and transformers in an environment of its own. MODEL is a Whisper
model's name on the Hugging Face hub, or a folder that holds one.
"""

import sys

from transformers import pipeline

model, file = sys.argv[1:]
print(pipeline("automatic-speech-recognition", model)(file, return_timestamps=True)["text"])
